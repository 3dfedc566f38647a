"""Sartor: one photo or scan of a clothed person becomes a body and separate garments."""

__version__ = "0.1.0"
