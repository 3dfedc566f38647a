"""Sartor: one photo of a clothed person becomes a body and separate garments."""
