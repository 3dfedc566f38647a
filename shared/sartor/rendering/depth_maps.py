"""The depth loss: how far the layers are from the relief that perception saw, wherever they stand as a whole."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.observation import Observation
from sartor.outfit import Layer, joined
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import rasterise

SIZE = 192  # pixels
OUTLIER = 0.03  # metres; a point further than this from its target pulls no harder


class DepthMap:
    """Finds the face under each pixel every few steps, so that the steps between need no rendering."""

    def __init__(
        self, layers: Sequence[Layer], observation: Observation, camera: Camera, every: int, device: str
    ) -> None:
        assert observation.depth is not None
        height, width = (round(SIZE * side / max(observation.labels.shape)) for side in observation.labels.shape)
        self._camera, self._every, self._calls = camera.cropped(observation.box, (width, height)), every, 0
        faces, layer_of = joined(layers)
        self._faces = torch.from_numpy(faces).to(device)
        self._categories = torch.tensor([layer.category for layer in layers], device=device)[layer_of[faces[:, 0]]]
        self._labels, self._ahead = (
            torch.from_numpy(cv2.resize(x, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)).to(device)
            for x in (observation.labels, observation.depth.astype(np.float32))
        )

    def loss(self, posed: Float[Tensor, "V 3"]) -> Float[Tensor, ""]:
        """Squared metres of depth, integrated over square metres at the figure's distance."""
        if self._calls % self._every == 0:
            face = rasterise(self._camera.project(posed.detach()), self._faces, self._camera.size).face
            own = (face >= 0) & (self._categories[face] == self._labels)
            self._vertices, self._targets = self._faces[face[own], 0], self._ahead[own]
        self._calls += 1
        if not len(self._vertices):
            return posed.new_zeros(())
        depth = self._camera.project(posed.index_select(0, self._vertices))[:, 2]
        miss = depth + self._targets
        robust = 2 * OUTLIER * (((miss - miss.mean()).square() + OUTLIER**2).sqrt() - OUTLIER)
        return robust.sum() * (depth.detach().mean() / self._camera.focal) ** 2
