"""The layering paper's own networks, in plain torch."""
