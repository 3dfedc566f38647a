"""The shapes that the optimiser moves."""
