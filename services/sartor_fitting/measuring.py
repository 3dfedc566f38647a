"""A tailor's measurements of a body at rest, and of its garments at the same places."""

from dataclasses import dataclass

import numpy as np

from sartor.categories import CLOTH, Category
from sartor.garments.blanks import arm_share
from sartor.garments.cloth import UP
from sartor.geometry.mesh import Scalars, edges_within
from sartor.geometry.sections import Axis, Sections
from sartor.outfit import Layer, Outfit

# Where each girth is looked for, as shares of the height, and whether it is the greatest there or the least.
GIRTHS = {"chest": (0.69, 0.735, 1), "waist": (0.595, 0.66, -1), "hip": (0.49, 0.56, 1)}


@dataclass(frozen=True)
class Measurements:
    """In metres."""

    body: dict[str, float]  # height, chest, waist, hip and inseam
    garments: dict[Category, dict[str, float]]  # length, and an ease for each of those that the garment reaches


def measured(outfit: Outfit) -> Measurements:
    skin, height = outfit.layers[0], outfit.height_m
    body, levels = {"height": height, "inseam": _inseam(skin)}, {}
    for name, (low, high, sign) in GIRTHS.items():
        tried = skin.vertices[:, 1].min() + height * np.linspace(low, high, 9)
        girths = _girths(skin, tried)
        levels[name], body[name] = tried[np.argmax(sign * girths)], float(sign * np.max(sign * girths))
    garments = {}
    for layer in (x for x in outfit.layers if x.category in CLOTH):
        heights = layer.vertices[arm_share(layer.weights) < 0.3, 1]
        reached = {name: x for name, x in levels.items() if heights.min() + 0.02 < x < heights.max() - 0.02}
        found = {"length": float(np.ptp(heights))}
        found |= {f"{x}_ease": float(_girths(layer, np.array([level]))[0]) - body[x] for x, level in reached.items()}
        if layer.category is Category.PANTS:
            found["inseam_ease"] = _inseam(layer) - body["inseam"]
        garments[layer.category] = found
    return Measurements(body, garments)


def _girths(layer: Layer, levels: Scalars) -> Scalars:
    """As a tape lies, round the convex hull. By Cauchy's formula that is 2π times the mean support."""
    trunk = edges_within(layer.faces, arm_share(layer.weights) < 0.3)
    return 2 * np.pi * Sections.of(layer.vertices, trunk, Axis(np.zeros(3), UP), levels).support.mean(1)


def _inseam(layer: Layer) -> float:
    """From the lowest place where the surface crosses from left to right, down to its end."""
    x, y = layer.vertices[:, 0], layer.vertices[:, 1]
    across = layer.faces[(x[layer.faces].min(1) <= 0) & (x[layer.faces].max(1) >= 0)]
    heights = y[across].mean(1)
    return float(heights[heights > 0.4 * y.max()].min(initial=y.max()) - y.min())
