"""The texels of one layer, and where on its surface each lies."""

from functools import cached_property

import numpy as np
from jaxtyping import Int, Shaped

from sartor.geometry.mesh import face_normals
from sartor.gradients import rows_of
from sartor.images import spread
from sartor.outfit import Layer
from sartor.rendering.views import texels_of

SMALLEST, LARGEST = 256, 2048


class Atlas:
    """Per-texel arrays have one row for each texel that a face covers."""

    def __init__(self, layer: Layer, texels_per_metre: float) -> None:
        corners = np.pad(layer.uv.reshape(-1, 2), ((0, 0), (0, 1)))
        apart = np.arange(len(corners)).reshape(-1, 3)
        surface, flat = (
            np.linalg.norm(face_normals(*x), axis=1).sum() for x in ((layer.vertices, layer.faces), (corners, apart))
        )
        metres = float(np.sqrt(surface / flat))
        self.size = int(np.clip(64 * np.ceil(metres * texels_per_metre / 64), SMALLEST, LARGEST))
        self.texels_per_metre = self.size / metres
        texels = texels_of(layer.uv, self.size)
        self.covered, self.places = texels.mask, np.flatnonzero(texels.mask)
        self.from_vertices = rows_of(texels.weights, layer.faces.take(texels.face, axis=0), len(layer.vertices))

    def image(self, values: Shaped[np.ndarray, "T *C"]) -> Shaped[np.ndarray, "S S *C"]:
        """What no face covers repeats the nearest texel that one does."""
        return values.take(self._nearest, axis=0)

    @cached_property
    def _nearest(self) -> Int[np.ndarray, "S S"]:
        return spread((self.covered.cumsum(dtype=np.int32) - 1).reshape(self.covered.shape), self.covered)
