"""Keeps both legs inside a skirt, dress or coat. Skinning alone shears the tube, and a stride steps through it."""

import numpy as np

from sartor.body import rig
from sartor.body.rig import JOINT
from sartor.contact.finding import GAP, TUBES
from sartor.garments.blanks import arm_share
from sartor.geometry.mesh import Points, ramp, smoothed, unique_edges, unit, vertex_normals
from sartor.outfit import Outfit

RING = 64  # vertices of the legs that each vertex of cloth must go round
LEVELS = 48
SMOOTHINGS = 10


class Hoop:
    """At each level, cloth stays beyond the furthest that either leg reaches in the direction that it faces."""

    def __init__(self, outfit: Outfit, number: int) -> None:
        body, layer = outfit.layers[0], outfit.layers[number]
        self._faces, self._edges = layer.faces, unique_edges(layer.faces)[0]
        hips, height = float(outfit.joints[JOINT["left_upper_leg"], 1]), layer.vertices[:, 1]
        self._share = ramp(height, hips - 0.03, hips - 0.15) * (arm_share(layer.weights) < 0.3)
        self._cloth = np.flatnonzero(self._share * (layer.category in TUBES))
        legs = np.flatnonzero(rig.share(body.weights, "left_upper_leg", "right_upper_leg") > 0.3)
        levels = np.linspace(0, hips, LEVELS)
        rings = legs[np.abs(body.vertices[legs, 1] - levels[:, None]).argpartition(RING)[:, :RING]]
        self._rings = rings[np.abs(height[self._cloth, None] - levels).argmin(1)]
        self._room: np.ndarray | float = 0.0
        self._room = np.minimum(-self._lack(layer.vertices, body.vertices)[0], GAP * (1 + 1.5 * number))

    def let_out(self, cloth: Points, skin: Points) -> Points:
        """The moves of the posed cloth round the posed skin."""
        if not len(self._cloth):
            return np.zeros_like(cloth)
        lack, normals = self._lack(cloth, skin)
        least = np.zeros(len(cloth))
        least[self._cloth] = np.maximum(lack, 0)
        amounts = smoothed(np.maximum(smoothed(least, self._edges, SMOOTHINGS), least), self._edges, SMOOTHINGS // 2)
        return normals * (amounts * self._share)[:, None]

    def _lack(self, cloth: Points, skin: Points) -> tuple[np.ndarray, Points]:
        normals = unit(smoothed(vertex_normals(cloth, self._faces), self._edges, 3 * SMOOTHINGS))
        reach = np.einsum("vrd,vd->vr", skin[self._rings] - cloth[self._cloth, None], normals[self._cloth])
        return reach.max(1, initial=-np.inf) + self._room, normals
