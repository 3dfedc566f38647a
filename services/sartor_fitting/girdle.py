"""How far the trunk and its clothes reach from an upright axis, at each height and in each direction."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.ndimage import map_coordinates, maximum_filter

from sartor.geometry.mesh import Mask, Points, Scalars
from sartor.geometry.sections import Axis

STEP, SECTORS, REACH = 0.03, 36, 1.2  # metres between levels, and above and below the axis's origin
LEVELS = round(2 * REACH / STEP) + 1


@dataclass(frozen=True, eq=False)
class Girdle:
    axis: Axis
    radii: Float[np.ndarray, "L A"]  # 0 where there is nothing

    @classmethod
    def of(cls, axis: Axis, points: Points) -> "Girdle":
        row, column, radius = _cells(axis, points)
        radii = np.zeros((LEVELS, SECTORS))
        np.maximum.at(radii, (row.round().astype(int), column.round().astype(int) % SECTORS), radius)
        return cls(axis, np.where(radii > 0, radii, maximum_filter(radii, 3, mode="wrap")))

    def covers(self, points: Points) -> Mask:
        """Whether anything lies at each point's height and in its direction."""
        row, column, _ = _cells(self.axis, points)
        return map_coordinates(1.0 * (self.radii > 0), [row, column], order=1, mode="grid-wrap") > 0.99

    def carried_down(self, below: float, slope: float) -> "Girdle":
        """Whatever ends below a level goes on as a widening cone."""
        radii = self.radii.copy()
        for row in reversed(range(round((REACH + below) / STEP))):
            radii[row] = np.where((radii[row] == 0) & (radii[row + 1] > 0), radii[row + 1] + slope * STEP, radii[row])
        return Girdle(self.axis, radii)

    def depth(self, points: Points) -> Scalars:
        """How far inside each point is."""
        row, column, radius = _cells(self.axis, points)
        return map_coordinates(self.radii, [row, column], order=1, mode="grid-wrap") - radius


def _cells(axis: Axis, points: Points) -> tuple[Scalars, Scalars, Scalars]:
    level, angle, radius = axis.coordinates(points)
    return (level.clip(-REACH, REACH) + REACH) / STEP, angle * SECTORS / (2 * np.pi), radius
