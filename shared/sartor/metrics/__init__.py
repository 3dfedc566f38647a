"""Scores of reconstructions and layered scans against the truth."""
