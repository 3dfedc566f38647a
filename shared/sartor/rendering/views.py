"""The pixels that show a mesh, as a list, for pictures that need no gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from scipy import sparse

from sartor.geometry.mesh import Faces, Points, Scalars, unit
from sartor.rendering.kernels import nearest_faces


def interpolation(corners: Int[np.ndarray, "N 3"], weights: Float[np.ndarray, "N 3"], count: int) -> sparse.csr_array:
    """The matrix that takes `count` vertex values to N points on faces."""
    starts = np.arange(0, corners.size + 1, 3)
    return sparse.csr_array((weights.ravel(), corners.ravel(), starts), (len(corners), count))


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
        face, weights, _ = nearest_faces(screen, faces, *size)
        mask = (face >= 0) & (face < (shown or len(faces)))
        pixels = np.flatnonzero(mask)
        face = face.take(pixels)
        return cls(screen, mask, face, faces.take(face, axis=0), weights.reshape(-1, 3).take(pixels, axis=0))

    def at(self, values: Float[np.ndarray, "V *C"]) -> Float[np.ndarray, "N *C"]:
        return interpolation(self.corners, self.weights, len(values)) @ values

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
