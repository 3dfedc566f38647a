"""The texels of one layer, and where on its surface each lies."""

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float

from sartor.geometry.mesh import face_normals
from sartor.outfit import Layer
from sartor.rendering.rasteriser import rasterise
from sartor.rendering.views import interpolation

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
        screen = torch.tensor(corners * self.size + (0, 0, 1), dtype=torch.float32)
        fragments = rasterise(screen, torch.from_numpy(apart), (self.size, self.size))
        self.covered = fragments.face.numpy() >= 0
        vertices = layer.faces[fragments.face.numpy()[self.covered]]
        shares = fragments.barycentric.numpy()[self.covered]
        self.from_vertices = interpolation(vertices, shares, len(layer.vertices))

    def image(self, values: Float[np.ndarray, "T *C"]) -> Float[np.ndarray, "S S *C"]:
        image = np.zeros((self.size, self.size, *values.shape[1:]), np.float32)
        image[self.covered] = values
        return image


def spread(image: Float[np.ndarray, "H W C"], known: Bool[np.ndarray, "H W"]) -> Float[np.ndarray, "H W C"]:
    """Gives every other pixel the nearest known one's value."""
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return image[known].take(nearest - 1, axis=0)
