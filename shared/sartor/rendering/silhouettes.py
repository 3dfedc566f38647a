"""The silhouette loss: how far the layers, seen together from the photo's camera, are from its label map."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import interpolate

from sartor.categories import Category
from sartor.observation import BACKGROUND, UNKNOWN, Observation
from sartor.outfit import Layer
from sartor.rendering.camera import Camera
from sartor.rendering.label_view import label_camera
from sartor.rendering.rasteriser import rasterise, with_edge_gradients
from sartor.rendering.topology import Topology

# Hands and locks of hair are small, but the eye sees at once when they are out of place.
EMPHASIS = {Category.BODY: 3.0, Category.HAIR: 2.0}


class Silhouettes:
    """One channel for each layer and one for the whole person, so any layer is nearer the truth than none."""

    def __init__(
        self, layers: Sequence[Layer], observation: Observation, camera: Camera, size: int, device: str
    ) -> None:
        labels, self.camera = observation.labels, label_camera(observation, camera, size)
        channels = np.c_[np.eye(len(layers)), np.ones(len(layers))]
        self._channels = torch.tensor(np.pad(channels, ((1, 0), (0, 0))), dtype=torch.float32, device=device)

        known = labels != UNKNOWN
        behind_hair = known & (labels != Category.HAIR)
        target = [*(labels == layer.category for layer in layers), labels != BACKGROUND]
        weight = [*(known if layer.category is Category.HAIR else behind_hair for layer in layers), behind_hair]
        emphasis = [*(EMPHASIS.get(layer.category, 1.0) for layer in layers), 1.0]
        maps = interpolate(
            torch.tensor(np.array([target, weight]), dtype=torch.float32), self.camera.size[::-1], mode="area"
        )
        maps[1] *= torch.tensor(emphasis)[:, None, None]
        self._target, self._weight = maps.permute(0, 2, 3, 1).contiguous().to(device)

    def loss(self, posed: Float[Tensor, "V 3"], topology: Topology) -> Float[Tensor, ""]:
        """In square metres at the figure's distance."""
        screen = self.camera.project(posed)
        fragments = rasterise(screen, topology.faces, self.camera.size)
        shown = torch.nn.functional.pad(topology.layer + 1, (0, 1)).take(fragments.face)
        image = with_edge_gradients(torch.embedding(self._channels, shown), screen, topology.faces, fragments)
        pixel_area = (screen[:, 2].detach().mean() / self.camera.focal) ** 2
        return (self._weight * (image - self._target) ** 2).sum() * pixel_area
