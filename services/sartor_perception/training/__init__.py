"""Trains the heads of perception."""
