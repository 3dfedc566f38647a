"""Layers as the photo's camera sees them, over the label map."""

from collections.abc import Sequence

import cv2
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sartor.observation import Observation
from sartor.outfit import Layer, joined
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import rasterise


class LabelView:
    def __init__(
        self, layers: Sequence[Layer], observation: Observation, camera: Camera, size: int, device: str
    ) -> None:
        """`size` is the pixels on the longer side."""
        height, width = (round(size * side / max(observation.labels.shape)) for side in observation.labels.shape)
        self.camera = camera.cropped(observation.box, (width, height))
        faces, layer_of = joined(layers)
        self.faces = torch.from_numpy(faces).to(device)
        self._categories = torch.tensor([layer.category for layer in layers], device=device)[layer_of[faces[:, 0]]]
        labels = cv2.resize(observation.labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        self._labels = torch.from_numpy(labels).to(device)

    def drawn(self, screen: Float[Tensor, "V 3"]) -> tuple[Int[Tensor, "H W"], Bool[Tensor, "H W"]]:
        """The face at each pixel, and whether it is of the layer that is labelled there."""
        face = rasterise(screen, self.faces, self.camera.size).face
        return face, (face >= 0) & (self._categories[face] == self._labels)
