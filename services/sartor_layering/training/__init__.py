"""`sartor train layering`."""
