"""How loose cloth moves with gravity, taking its shape as the equilibrium of the pose that it was seen in."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.body.rig import JOINT
from sartor.categories import CLOTH
from sartor.contact.finding import GAP, TUBES
from sartor.garments.blanks import arm_share
from sartor.geometry.mesh import Points, Scalars, smoothed, unique_edges, unit
from sartor.outfit import Layer, Outfit

Turns = Float[np.ndarray, "V 3 3"]

SWAY = 0.6  # the share of its room that cloth can use: folds and friction hold the rest
SAME_POSE = 0.25  # radians within which a joint keeps the contact that it had


@dataclass(frozen=True, eq=False)
class Hanging:
    down: Points  # where gravity pointed, in the rest pose
    drop: Scalars  # metres of cloth between each vertex and what it hangs from
    room: Scalars  # metres to the skin

    @classmethod
    def of(cls, layer: Layer, source: Outfit) -> "Hanging":
        down = unit(-source.skinning(layer)[:, 1, :3].numpy())
        if layer.category not in CLOTH:
            return cls(down, *np.zeros((2, len(down))))
        gaps = KDTree(source.layers[0].vertices, balanced_tree=False).query(layer.vertices, eps=0.5)[0]
        room = smoothed(np.maximum(gaps - 3 * GAP, 0), unique_edges(layer.faces)[0], 16)
        support = min(layer.vertices[:, 1].max() - 0.05, source.joints[JOINT["chest"], 1])
        free = (layer.category in TUBES) * (1 - arm_share(layer.weights))
        return cls(down, room + free * np.maximum(support - layer.vertices[:, 1], 0) / 2, room)

    def sag(self, turns: Turns) -> Points:
        """In the posed frame. Each vertex swings as a pendulum, until it would lie on the body."""
        change = (0, -1, 0) - unit(np.einsum("vij,vj->vi", turns, self.down))
        wanted = self.drop * np.linalg.norm(change, axis=1)
        return unit(change) * (SWAY * self.room * np.tanh(wanted / (SWAY * self.room + 1e-9)))[:, None]


def kept_morph(layer: Layer, before: Float[np.ndarray, "J 3"], after: Float[np.ndarray, "J 3"]) -> Points:
    """A morph is the contact of one pose, and fades as the limbs leave it."""
    moved = np.linalg.norm(after - before, axis=1)[1 : JOINT["right_foot"] + 1]
    return layer.morph * np.float32(np.exp(-((moved.max() / SAME_POSE) ** 2)))
