"""Prompts from a garment's style and colour. No caller's text reaches them, and none asks for bare skin."""

from collections.abc import Sequence

import cv2
import numpy as np

from sartor.categories import CLOTH
from sartor.images import sample
from sartor.outfit import Layer

MANNEQUIN = "a smooth mannequin wearing a plain opaque grey bodysuit"
COLOURS = {
    "black": (25, 25, 28), "charcoal": (70, 70, 74), "grey": (135, 135, 138), "white": (225, 225, 225),
    "beige": (205, 185, 155), "brown": (105, 70, 45), "red": (190, 35, 40), "burgundy": (100, 25, 40),
    "orange": (225, 120, 40), "yellow": (230, 200, 60), "olive": (105, 105, 55), "green": (50, 130, 75),
    "teal": (35, 125, 130), "light blue": (155, 185, 215), "blue": (55, 95, 165), "navy": (30, 40, 75),
    "purple": (105, 60, 140), "pink": (225, 150, 170),
}  # fmt: skip
PATTERNED = 17  # the spread in CIELAB from which a garment has no one colour


def garment(layer: Layer, *, coloured: bool) -> str:
    return f"{_colour(layer)} {layer.style}" if coloured else layer.style


def person(layers: Sequence[Layer], *, coloured: bool) -> str:
    worn = [garment(layer, coloured=coloured) for layer in layers if layer.category in CLOTH]
    return f"a clothed person wearing {' and '.join(worn)}" if worn else MANNEQUIN


def prompt(subject: str, yaw: float, *, normals: bool, close: bool = False) -> str:
    """`yaw` is the degrees from the subject's front to the camera."""
    turn = abs((yaw + 180) % 360 - 180)
    view = "front" if turn < 50 else "side" if turn < 130 else "back"
    return f"a {'close-up ' * close}{'normal map' if normals else 'photo'} of {subject}, {view} view, white background"


def _colour(layer: Layer) -> str:
    assert layer.texture is not None
    colours = _lab(sample(layer.texture.astype(np.float32), layer.uv[::7].mean(1) * layer.texture.shape[1::-1]))
    usual = np.median(colours, axis=0)
    name = list(COLOURS)[np.linalg.norm(_lab(np.array(list(COLOURS.values()))) - usual, axis=1).argmin()]
    return f"patterned {name}" if np.linalg.norm(colours - usual, axis=1).mean() > PATTERNED else name


def _lab(colours: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(colours[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]
