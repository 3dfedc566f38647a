"""What the services and their clients share of gRPC."""
