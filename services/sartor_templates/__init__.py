"""Fits the body and garment templates to what perception saw."""
