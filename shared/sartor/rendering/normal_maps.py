"""The normal loss: how far the layers' normals are from perception's, seen from the front and from behind."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sartor.observation import Observation
from sartor.outfit import Layer
from sartor.rendering.camera import Camera
from sartor.rendering.label_view import LabelView
from sartor.rendering.rasteriser import from_behind
from sartor.rendering.topology import Topology

SIZE = 512  # pixels
BACK_TRUST = 0.3
OUTLIER = 0.35  # a normal further than this from its target pulls no harder


class NormalMaps:
    """Sums the maps over each face's pixels every few steps, so that the steps between need no rendering."""

    def __init__(
        self,
        layers: Sequence[Layer],
        observation: Observation,
        camera: Camera,
        every: int,
        device: str,
        blur: float = 0.0,
    ) -> None:
        """With `blur`, only relief finer than that many metres counts: broad shape is left to other terms."""
        self._blur = blur
        self._topology: Topology
        assert observation.normals is not None
        self._view, self._every, self._calls = LabelView(layers, observation, camera, SIZE, device), every, 0
        self._camera = self._view.camera
        maps = np.stack([cv2.resize(side.astype(np.float32), self._camera.size) for side in observation.normals])
        self._maps = torch.tensor(maps @ camera.to_world[:3, :3].T, dtype=torch.float32, device=device)

    def loss(self, posed: Float[Tensor, "V 3"], topology: Topology) -> Float[Tensor, ""]:
        """The squared difference of unit normals, integrated over square metres at the figure's distance."""
        if self._calls % self._every == 0 or topology is not self._topology:
            self._topology = topology
            self._gather(posed.detach())
        self._calls += 1
        squared = (_normals(posed, self._faces) - self._targets).square().sum(1)
        return (self._areas * 2 * OUTLIER * ((squared + OUTLIER**2).sqrt() - OUTLIER)).sum()

    def _gather(self, posed: Float[Tensor, "V 3"]) -> None:
        screen, normals = self._camera.project(posed), _normals(posed, self._topology.faces)
        sums, metres_a_pixel = torch.zeros_like(normals), float(screen[:, 2].mean()) / self._camera.focal
        for view, targets, trust in zip((screen, from_behind(screen)), self._maps, (1, BACK_TRUST), strict=True):
            # A pixel speaks only for the layer that it shows, and never for the inside of a garment.
            face, own = self._view.drawn(view, self._topology)
            if self._blur:
                targets = targets - _blurred(targets - normals[face], own, self._blur / metres_a_pixel)
            face, targets = face[own], targets[own]
            sums.index_add_(0, face, trust * targets * ((normals[face] * targets).sum(1, keepdim=True) > 0))
        pixels = sums.norm(dim=1)
        seen = pixels > 0
        self._faces, self._targets = self._topology.faces[seen], sums[seen] / pixels[seen, None]
        self._areas = pixels[seen] * metres_a_pixel**2


def _blurred(image: Float[Tensor, "H W 3"], known: Bool[Tensor, "H W"], pixels: float) -> Float[Tensor, "H W 3"]:
    weighted = (torch.nn.functional.pad(image, (0, 1), value=1.0) * known[..., None]).cpu().numpy()
    box = (2 * round(pixels) + 1,) * 2
    sums = image.new_tensor(cv2.blur(cv2.blur(weighted, box), box))
    return sums[..., :3] / (sums[..., 3:] + 1e-3)


def _normals(points: Float[Tensor, "V 3"], faces: Tensor) -> Float[Tensor, "F 3"]:
    first, second, third = points.index_select(0, faces.T.flatten()).view(3, -1, 3)
    normals = torch.linalg.cross(second - first, third - first)
    return normals / (normals.square().sum(1, keepdim=True) + 1e-10).sqrt()  # slivers would have huge gradients
