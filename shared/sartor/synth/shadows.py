"""Which points a distant light reaches, by a depth map."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from sartor.compiled import kernel_with
from sartor.geometry.mesh import Faces, Points, Scalars, unit
from sartor.rendering.views import depth_of

FAR = 50.0  # at this distance the rasteriser's perspective is as good as none
_TURNS = np.arange(12)
DISC = np.sqrt((_TURNS + 0.5) / 12)[:, None] * np.c_[np.cos(2.4 * _TURNS), np.sin(2.4 * _TURNS)]


def sphere_points(count: int) -> Points:
    """Evenly spread, on a Fibonacci spiral."""
    height, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - height**2) * np.cos(angle), height, np.sqrt(1 - height**2) * np.sin(angle)]


@dataclass(frozen=True, eq=False)
class ShadowMap:
    axes: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, "3"]
    depth: Float[np.ndarray, "H W"]
    texel: float  # metres

    @classmethod
    def of(cls, points: Points, faces: Faces, towards_light: Float[np.ndarray, "3"], texel: float) -> "ShadowMap":
        across = unit(np.cross(towards_light, (0.01, 1, 0.02)))
        axes = np.stack([across / texel, np.cross(towards_light, across) / texel, -towards_light], 1).astype(np.float32)
        seen = points.astype(np.float32, copy=False) @ axes
        shift = np.array([2 - seen[:, 0].min(), 2 - seen[:, 1].min(), FAR], np.float32)
        seen += shift
        depth = depth_of(seen, faces, (int(seen[:, 0].max()) + 3, int(seen[:, 1].max()) + 3))
        return cls(axes, shift, depth, texel)

    def lit(self, points: Points, normals: Points, penumbra: float = 0.0) -> Scalars:
        """From 0 in shadow to 1. `penumbra` is the shadow's blur in metres."""
        lifted = (points + 1.2 * self.texel * normals).astype(np.float32, copy=False) @ self.axes + self.shift
        taps = DISC * penumbra / self.texel if penumbra else np.zeros((1, 2))
        return _lit(self.depth, lifted, taps, self.texel)


@kernel_with(fastmath={"contract", "afn"})
def _lit(depth: np.ndarray, points: np.ndarray, taps: np.ndarray, texel: float) -> np.ndarray:
    light = np.zeros(len(points), np.float32)
    # A tap further out must allow for the slope of the lit surface itself.
    allowance = texel * (0.5 + 1.5 * np.sqrt((taps**2).sum(1)))
    for point in range(len(points)):
        for tap in range(len(taps)):
            x, y = int(points[point, 0] + taps[tap, 0]), int(points[point, 1] + taps[tap, 1])
            outside = x < 0 or y < 0 or y >= depth.shape[0] or x >= depth.shape[1]
            light[point] += outside or depth[y, x] > points[point, 2] - allowance[tap]
    return light / np.float32(len(taps))
