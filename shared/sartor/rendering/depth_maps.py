"""The depth loss: how far the layers are from the relief that perception saw, wherever they stand as a whole."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from sartor.images import picked
from sartor.observation import Observation
from sartor.outfit import Layer
from sartor.rendering.camera import Camera
from sartor.rendering.label_view import LabelView
from sartor.rendering.topology import Topology

SIZE = 192  # pixels
OUTLIER = 0.03  # metres; a point further than this from its target pulls no harder


class DepthMap:
    """Finds the face under each pixel every few steps, so that the steps between need no rendering."""

    def __init__(
        self, layers: Sequence[Layer], observation: Observation, camera: Camera, every: int, device: str
    ) -> None:
        assert observation.depth is not None
        self._view, self._every, self._calls = LabelView(layers, observation, camera, SIZE, device), every, 0
        self._camera = self._view.camera
        self._ahead = torch.from_numpy(picked(observation.depth, self._camera.size)).float().to(device)

    def loss(self, posed: Float[Tensor, "V 3"], topology: Topology) -> Float[Tensor, ""]:
        """Squared metres of depth, integrated over square metres at the figure's distance."""
        if self._calls % self._every == 0:
            pixels, face = self._view.agreeing(self._camera.project(posed.detach()), topology)
            self._vertices, self._targets = topology.faces[face, 0], self._ahead.take(pixels)
        self._calls += 1
        if not len(self._vertices):
            return posed.new_zeros(())
        depth = self._camera.project(posed.index_select(0, self._vertices))[:, 2]
        miss = depth + self._targets
        robust = 2 * OUTLIER * (((miss - miss.mean()).square() + OUTLIER**2).sqrt() - OUTLIER)
        return robust.sum() * (depth.detach().mean() / self._camera.focal) ** 2
