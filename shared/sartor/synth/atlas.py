"""Carries values from a mesh's vertices to its texels."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse
from scipy.ndimage import distance_transform_edt

from sartor.geometry.mesh import Faces
from sartor.rendering.kernels import nearest_faces
from sartor.rendering.views import interpolation


@dataclass(frozen=True, eq=False)
class Atlas:
    covered: Bool[np.ndarray, "S S"]
    to_texels: sparse.csr_array  # texels outside the panels repeat the nearest inside

    @classmethod
    def of(cls, uv: Float[np.ndarray, "F 3 2"], faces: Faces, size: int) -> "Atlas":
        flat = np.c_[uv.reshape(-1, 2) * size, np.ones(faces.size)].astype(np.float32)
        face, weights, _ = nearest_faces(flat, np.arange(faces.size).reshape(-1, 3), size, size)
        nearest = tuple(distance_transform_edt(face < 0, return_distances=False, return_indices=True).reshape(2, -1))
        return cls(face >= 0, interpolation(faces[face[nearest]], weights[nearest], int(faces.max()) + 1))

    def baked(self, values: Float[np.ndarray, "V C"]) -> Float[np.ndarray, "S S C"]:
        return (self.to_texels @ values.astype(np.float32)).reshape(*self.covered.shape, -1)
