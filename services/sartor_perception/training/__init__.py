"""Trains the garment parser from photos with pixel labels."""

from sartor_perception.training.loop import train_parser

__all__ = ["train_parser"]
