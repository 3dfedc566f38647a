"""Convex cross-sections along an axis: the shape that taut cloth takes round a body part."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d, map_coordinates

from sartor.compiled import kernel
from sartor.geometry.mesh import Edges, Faces, Points, Scalars, unit

ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
DIRECTIONS = np.c_[np.sin(ANGLES), np.cos(ANGLES)]


@dataclass(frozen=True)
class Axis:
    """Cylindrical coordinates. Levels rise along `up`; angles start at the front (+Z) and turn towards +X."""

    origin: Float[np.ndarray, "3"]
    up: Float[np.ndarray, "3"]

    @property
    def plane(self) -> Float[np.ndarray, "2 3"]:
        side = unit(np.cross(self.up, [0.0, 0.0, 1.0]))
        return np.stack([side, np.cross(side, self.up)])

    def coordinates(self, points: Points) -> tuple[Scalars, Scalars, Scalars]:
        """Level, angle and radius."""
        side, front = self.plane @ (points - self.origin).T
        return (points - self.origin) @ self.up, np.arctan2(side, front), np.hypot(side, front)

    def outward(self, angle: Scalars) -> Points:
        return np.c_[np.sin(angle), np.cos(angle)] @ self.plane


@dataclass(frozen=True)
class Sections:
    """Each section is its support function, so easing is a sum and a union's hull is a maximum."""

    levels: Float[np.ndarray, "L"]  # ascending
    support: Float[np.ndarray, "L A"]

    @classmethod
    def of(cls, vertices: Points, edges: Edges, axis: Axis, levels: Scalars) -> Sections:
        """Levels past the ends of the part repeat its last section."""
        level = axis.coordinates(vertices)[0][edges]
        flat = ((vertices - axis.origin) @ axis.plane.T)[edges]
        within = np.clip(levels, level.min() + 1e-3, level.max() - 1e-3)
        return cls(levels, _support(level, flat, within, DIRECTIONS))

    def hanging(self, taper: float = 0.0) -> Sections:
        """Cloth falls from whatever sticks out above it, narrowing by at most `taper` a metre."""
        slope = taper * self.levels[:, None]
        return replace(self, support=np.maximum.accumulate((self.support - slope)[::-1])[::-1] + slope)

    def bridged(self, span: float) -> Sections:
        """Fills hollows along the axis that are about `span` levels long."""
        support = self.support
        for _ in range(6):
            support = np.maximum(self.support, gaussian_filter1d(support, span / 2, axis=0, mode="nearest"))
        return replace(self, support=support)

    def radius(self, level: Scalars, angle: Scalars) -> Scalars:
        """Distance from the axis, which must lie inside every section."""
        radii = _radii(self.support)
        row = np.interp(level, self.levels, np.arange(len(self.levels)))
        column = angle % (2 * np.pi) / ANGLES[1]
        return map_coordinates(np.c_[radii, radii[:, 0]], [row, column], order=1, mode="nearest")

    def rings(self, axis: Axis, ease: float) -> Float[np.ndarray, "L A 3"]:
        """Outlines, each drawn about its own centre."""
        centres = 2 * self.support @ DIRECTIONS / len(ANGLES)
        radii = _radii(self.support + ease - centres @ DIRECTIONS.T)
        flat = centres[:, None] + radii[..., None] * DIRECTIONS
        return axis.origin + flat @ axis.plane + self.levels[:, None, None] * axis.up


def tube_faces(rings: int, sectors: int) -> Faces:
    """Outward faces of a stack of rings, lowest first, numbered ring by ring with rising angle."""
    grid = np.arange(rings * sectors).reshape(rings, sectors)
    turned = np.roll(grid, -1, axis=1)
    quads = np.stack([grid[:-1], turned[:-1], turned[1:], grid[1:]], -1).reshape(-1, 4)
    return np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])


@kernel
def _support(level: np.ndarray, flat: np.ndarray, heights: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How far along each direction the edges reach, where they cross each height."""
    support = np.full((len(heights), len(directions)), -np.inf)
    for edge in range(len(level)):
        for row in range(len(heights)):
            if (level[edge, 0] < heights[row]) != (level[edge, 1] < heights[row]):
                share = (heights[row] - level[edge, 0]) / (level[edge, 1] - level[edge, 0])
                x = flat[edge, 0, 0] + share * (flat[edge, 1, 0] - flat[edge, 0, 0])
                y = flat[edge, 0, 1] + share * (flat[edge, 1, 1] - flat[edge, 0, 1])
                for k in range(len(directions)):
                    support[row, k] = max(support[row, k], x * directions[k, 0] + y * directions[k, 1])
    return support


def _radii(support: Float[np.ndarray, "L A"]) -> Float[np.ndarray, "L A"]:
    cosines = DIRECTIONS @ DIRECTIONS.T
    return np.where(cosines > 0.05, support[:, None] / np.maximum(cosines, 0.05), np.inf).min(-1)
