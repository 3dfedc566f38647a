"""The parametric body and its rig."""
