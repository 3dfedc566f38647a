"""Puts garments that were never worn together roughly in order round the trunk, where contacts cannot reach."""

from dataclasses import replace

import numpy as np

from sartor.body.rig import JOINT
from sartor.categories import CLOTH
from sartor.contact.finding import TUBES
from sartor.garments.blanks import arm_share
from sartor.garments.cloth import UP
from sartor.geometry.mesh import Points, Scalars, ramp, smoothed, unique_edges
from sartor.geometry.sections import Axis
from sartor.outfit import Layer, Outfit
from sartor_fitting.girdle import Girdle

TOLERATED = 0.012  # metres of disorder that are left to the contacts
GIVE = 0.7  # the share of its looseness that an inner garment gives up before the outer one swells
SPREADINGS = 40
BELOW_HIPS, ESCAPE = -0.18, 0.2  # under a hem lower than this, a skirt widens by at most so much a metre


def stacked(outfit: Outfit) -> Outfit:
    """An inner garment is first pressed in by those over it, and then they are let out over what is left."""
    layers, axis = list(outfit.layers), Axis(outfit.joints[0], UP)
    cloth = [number for number, layer in enumerate(layers) if layer.category in CLOTH]
    armpits = float(outfit.joints[JOINT["left_upper_arm"], 1]) - 0.13

    def trunk(layer: Layer) -> Scalars:
        return ramp(arm_share(layer.weights), 0.3, 0.05) * ramp(layer.vertices[:, 1], armpits, armpits - 0.06)

    def girdle(layer: Layer) -> Girdle:
        return Girdle.of(axis, layer.vertices[arm_share(layer.weights) < 0.1])

    skin = girdle(layers[0])
    for place, inner in reversed(list(enumerate(cloth))):
        for outer in (layers[x] for x in cloth[place + 1 :]):
            points, cover = layers[inner].vertices, girdle(outer).carried_down(BELOW_HIPS, ESCAPE)
            excess = np.minimum(-cover.depth(points) - TOLERATED, GIVE * (-skin.depth(points) - TOLERATED))
            layers[inner] = _moved(layers[inner], axis, -1, excess * cover.covers(points), trunk(layers[inner]))
    for place, tube in enumerate(cloth):
        for beneath in (0, *cloth[:place]) if layers[tube].category in TUBES else ():
            lack = girdle(layers[beneath]).depth(layers[tube].vertices) - TOLERATED
            layers[tube] = _moved(layers[tube], axis, 1, lack, trunk(layers[tube]))
    return replace(outfit, layers=tuple(layers))


def _moved(layer: Layer, axis: Axis, sign: int, amounts: Scalars, shares: Scalars) -> Layer:
    """Out from the axis or in, by at least the amounts, and fading smoothly round them."""
    least = spread = np.maximum(amounts, 0) * shares
    if not least.any():
        return layer
    edges = unique_edges(layer.faces)[0]
    for _ in range(4):
        spread = smoothed(np.maximum(spread, least), edges, SPREADINGS // 4)
    moves: Points = axis.outward(axis.coordinates(layer.vertices)[1]) * (sign * spread * shares)[:, None]
    return replace(layer, vertices=(layer.vertices + moves).astype(np.float32))
