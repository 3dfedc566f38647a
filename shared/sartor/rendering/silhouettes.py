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
from sartor.rendering.rasteriser import label_cost
from sartor.rendering.topology import Topology

# Hands and locks of hair are small, but the eye sees at once when they are out of place.
EMPHASIS = {Category.BODY: 3.0, Category.HAIR: 2.0}


class Silhouettes:
    """The squared error of a mask for each layer and of one for the whole person, so any layer is nearer than none."""

    def __init__(
        self, layers: Sequence[Layer], observation: Observation, camera: Camera, size: int, device: str
    ) -> None:
        labels, self.camera = observation.labels, label_camera(observation, camera, size)
        known = labels != UNKNOWN
        behind_hair = known & (labels != Category.HAIR)
        masks = [*(labels == layer.category for layer in layers), labels != BACKGROUND, known, behind_hair]
        maps = torch.from_numpy(np.array(masks)).to(device).float()
        if maps.shape[1:] != self.camera.size[::-1]:
            maps = interpolate(maps[None], self.camera.size[::-1], mode="area")[0]
        weight = maps[[*(-2 if layer.category is Category.HAIR else -1 for layer in layers), -1]]
        weight *= maps.new_tensor([*(EMPHASIS.get(layer.category, 1.0) for layer in layers), 1.0])[:, None, None]
        empty, filling = (weight * maps[:-2].square()).sum(0, keepdim=True), weight * (1 - 2 * maps[:-2])
        self._costs = torch.cat([empty, empty + filling[:-1] + filling[-1]])

    def loss(self, posed: Float[Tensor, "V 3"], topology: Topology) -> Float[Tensor, ""]:
        """In square metres at the figure's distance."""
        screen = self.camera.project(posed)
        pixel_area = (screen.detach()[:, 2].mean() / self.camera.focal) ** 2
        return label_cost(self._costs, topology.labels, screen, topology.faces) * pixel_area
