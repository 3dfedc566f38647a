"""Layers as the photo's camera sees them, over the label map."""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.images import picked
from sartor.observation import Observation
from sartor.outfit import Layer
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import rasterise
from sartor.rendering.topology import Topology


def label_camera(observation: Observation, camera: Camera, size: int) -> Camera:
    """Sees what the label map covers, with `size` pixels on the longer side."""
    height, width = (round(size * side / max(observation.labels.shape)) for side in observation.labels.shape)
    return camera.cropped(observation.box, (width, height))


class LabelView:
    def __init__(
        self, layers: Sequence[Layer], observation: Observation, camera: Camera, size: int, device: str
    ) -> None:
        self.camera = label_camera(observation, camera, size)
        self._categories = torch.tensor([layer.category for layer in layers], device=device)
        self._labels = torch.from_numpy(picked(observation.labels, self.camera.size)).to(device).view(-1)

    def agreeing(self, screen: Float[Tensor, "V 3"], topology: Topology) -> tuple[Int[Tensor, " N"], Int[Tensor, " N"]]:
        """The flat numbers of the pixels that show the layer that is labelled there, and their faces."""
        face = rasterise(screen, topology.faces, self.camera.size).face.view(-1)
        pixels = (face >= 0).nonzero()[:, 0]
        face = face.take(pixels).long()
        own = (self._categories.take(topology.layer.take(face)) == self._labels.take(pixels)).nonzero()[:, 0]
        return pixels.take(own), face.take(own)
