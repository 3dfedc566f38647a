"""Synthetic dressed people, with photos and scans of them whose every layer is known."""
