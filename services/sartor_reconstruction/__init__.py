"""Refines fitted templates against the photo, and textures them."""
