"""Cameras, the differentiable rasteriser, and pictures of outfits."""
