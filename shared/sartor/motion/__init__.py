"""Motion clips on our rig."""
