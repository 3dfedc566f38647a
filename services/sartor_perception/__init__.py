"""Perception: who is in a photo, where their joints are, and which pixels show which garment."""
