"""Carries values from a mesh's vertices to its texels."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from sartor.geometry.mesh import Faces
from sartor.gradients import rows_of
from sartor.images import spread
from sartor.rendering.views import texels_of


@dataclass(frozen=True, eq=False)
class Atlas:
    covered: Bool[np.ndarray, "S S"]
    to_texels: sparse.csr_array  # texels outside the panels repeat the nearest inside

    @classmethod
    def of(cls, uv: Float[np.ndarray, "F 3 2"], faces: Faces, size: int) -> "Atlas":
        texels = texels_of(uv, size)
        nearest = spread(texels.picture(np.arange(len(texels.face))), texels.mask).ravel()
        return cls(texels.mask, rows_of(texels.weights[nearest], faces[texels.face[nearest]], int(faces.max()) + 1))

    def baked(self, values: Float[np.ndarray, "V C"]) -> Float[np.ndarray, "S S C"]:
        return (self.to_texels @ values.astype(np.float32)).reshape(*self.covered.shape, -1)
