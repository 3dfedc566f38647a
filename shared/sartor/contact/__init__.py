"""Keeps layers out of one another."""
