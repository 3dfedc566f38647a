"""Layers as the photo's camera sees them, over the label map."""

from collections.abc import Sequence

import cv2
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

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
        labels = cv2.resize(observation.labels, self.camera.size, interpolation=cv2.INTER_NEAREST_EXACT)
        self._labels = torch.from_numpy(labels).to(device)

    def drawn(self, screen: Float[Tensor, "V 3"], topology: Topology) -> tuple[Int[Tensor, "H W"], Bool[Tensor, "H W"]]:
        """The face at each pixel, and whether it is of the layer that is labelled there."""
        face = rasterise(screen, topology.faces, self.camera.size).face
        return face, (face >= 0) & (self._categories[topology.layer[face]] == self._labels)
