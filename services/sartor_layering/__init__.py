"""Labels every point of a scan with its visible and hidden layers."""
