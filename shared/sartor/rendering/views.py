"""The pixels that show a mesh, as a list, for pictures that need no gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, Shaped

from sartor.geometry.mesh import Faces, Points, Scalars, unit
from sartor.gradients import rows_of
from sartor.rendering import kernels
from sartor.rendering.rasteriser import rasterise


def depth_of(screen: Points, faces: Faces, size: tuple[int, int]) -> Float[np.ndarray, "H W"]:
    return rasterise(torch.from_numpy(screen), torch.from_numpy(faces), size).depth.numpy()


def texels_of(uv: Float[np.ndarray, "F 3 2"], size: int) -> View:
    """The texels of a square atlas that a face covers."""
    flat = np.c_[uv.reshape(-1, 2) * size, np.ones(3 * len(uv))].astype(np.float32)
    return View.of(flat, np.arange(len(flat)).reshape(-1, 3), (size, size))


@dataclass(frozen=True, eq=False)
class View:
    screen: Points
    mask: Bool[np.ndarray, "H W"]
    face: Int[np.ndarray, "N"]
    corners: Int[np.ndarray, "N 3"]
    weights: Float[np.ndarray, "N 3"]

    @classmethod
    def of(cls, screen: Points, faces: Faces, size: tuple[int, int], shown: int | None = None) -> View:
        """`screen` is what `Camera.pixels` gives. Faces past the first `shown` only hide others."""
        drawn = rasterise(torch.from_numpy(screen), torch.from_numpy(faces), size).face.numpy()
        if shown:
            drawn[drawn >= shown] = -1
        face = drawn[mask := drawn >= 0]
        return cls(screen, mask, face, *kernels.listed(screen.astype(np.float32), faces, drawn, len(face)))

    def at(self, values: Float[np.ndarray, "V *C"]) -> Float[np.ndarray, "N *C"]:
        return rows_of(self.weights, self.corners, len(values)) @ values

    def at_corners(self, values: Float[np.ndarray, "F 3 C"]) -> Float[np.ndarray, "N C"]:
        return np.einsum("nk,nkd->nd", self.weights, values.take(self.face, axis=0))

    def sides(self) -> Scalars:
        """1 where a face's front is seen, and -1 where its back is."""
        a, b, c = (self.screen[:, 0] + 1j * self.screen[:, 1])[self.corners.T]
        return np.where(((b - a).conj() * (c - a)).imag < 0, 1, -1).astype(np.float32)

    def facing(self, normals: Float[np.ndarray, "V 3"]) -> Float[np.ndarray, "N 3"]:
        """The normals of the side that is seen."""
        return unit(self.at(normals)) * self.sides()[:, None]

    def picture(self, values: Shaped[np.ndarray, "N *C"], fill: int = 0) -> Shaped[np.ndarray, "H W *C"]:
        picture = np.full((self.mask.size, *values.shape[1:]), fill, values.dtype)
        picture[np.flatnonzero(self.mask)] = values
        return picture.reshape(*self.mask.shape, *values.shape[1:])
