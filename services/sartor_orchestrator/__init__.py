"""The public service: it keeps jobs, photos and outfits, and calls the stages in turn."""
