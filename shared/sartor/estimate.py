"""What BodyNet and ClothNet make of a person, before any fit: pose, shape and the garments' parameters."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from sartor.body import pose
from sartor.body.model import KEYPOINT, SHAPES
from sartor.body.rig import BODY_JOINTS, SIDES, opposite
from sartor.categories import Category
from sartor.garments.parameters import CUTS, EASES, Values

# The shipped network's outputs follow these tables, so a change to them needs new weights.
LINES = (
    *((f"left_{name}", f"right_{name}") for name in ("shoulder", "hip", "ear")),
    *(
        (f"{side}_{start}", f"{side}_{end}")
        for side in SIDES
        for start, end in (
            ("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"), ("heel", "toe"),
            ("hip", "shoulder"), ("shoulder", "ear"), ("wrist", "index"), ("little", "index"),
        )
    ),
)  # fmt: skip
STARTS, ENDS = ([KEYPOINT[name] for name in names] for names in zip(*LINES, strict=True))
OPPOSITES = [KEYPOINT[opposite(name)] for name in KEYPOINT]
PARAMETERS = tuple((x, name, span) for x in CUTS for name, span in (CUTS[x] | EASES[x]).items())
SIZES = (3 * len(LINES), 3 * BODY_JOINTS, SHAPES, len(PARAMETERS))

# The network gives each value as its distance from the usual one, in these units.
USUAL = np.r_[np.zeros(SIZES[0]), pose.USUAL.flatten(), np.zeros(SHAPES), [span.usual for *_, span in PARAMETERS]]
UNITS = np.r_[np.repeat((0.5, 0.3, 2.0), SIZES[:3]), [(span.high - span.low) / 2 for *_, span in PARAMETERS]]


def mirrored(values: Float[np.ndarray, "E"]) -> Float[np.ndarray, "E"]:
    """The values of the same person in a mirror."""
    lines, angles, shape, garments = np.split(values, np.cumsum(SIZES[:-1]))
    named = dict(zip(LINES, lines.reshape(-1, 3) * (-1, 1, 1), strict=True))
    named |= {line[::-1]: -direction for line, direction in named.items()}
    worn = {(category, name): value for (category, name, _), value in zip(PARAMETERS, garments, strict=True)}
    return np.r_[
        np.concatenate([named[opposite(start), opposite(end)] for start, end in LINES]),
        pose.mirrored(angles.reshape(-1, 3)).flatten(),
        shape,
        [worn[category, opposite(name)] * (-1 if name == "gap_shift" else 1) for category, name in worn],
    ]


@dataclass(frozen=True)
class Estimate:
    """Everywhere, the first axis holds the values and then their expected absolute errors."""

    vector: Float[np.ndarray, "2 E"]

    @property
    def lines(self) -> Float[np.ndarray, "2 L 3"]:
        """The direction of each of LINES: x right, y up, z towards the camera."""
        return self._part(0).reshape(2, -1, 3)

    @property
    def angles(self) -> Float[np.ndarray, "2 A 3"]:
        """As `body.pose` takes them, with no heading."""
        return self._part(1).reshape(2, -1, 3)

    @property
    def shape(self) -> Float[np.ndarray, "2 S"]:
        return self._part(2)

    def garment(self, category: Category) -> Values:
        """Each parameter, within its range."""
        values = zip(PARAMETERS, self._part(3)[0], strict=True)
        return {name: float(np.clip(x, span.low, span.high)) for (owner, name, span), x in values if owner is category}

    def _part(self, number: int) -> Float[np.ndarray, "2 N"]:
        return np.split(self.vector, np.cumsum(SIZES), axis=1)[number]
