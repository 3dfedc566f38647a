"""A pinhole camera that looks down its own -Z with +Y up, as in glTF. Pixels run right and down."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor

from sartor.geometry.mesh import Points

NEAR = 0.01


@dataclass(frozen=True)
class Camera:
    to_world: Float[np.ndarray, "4 4"]
    focal: float  # pixels
    centre: tuple[float, float]  # the principal point
    size: tuple[int, int]  # width, height

    @classmethod
    def centred(cls, to_world: Float[np.ndarray, "4 4"], focal: float, width: int, height: int) -> Camera:
        return cls(to_world, focal, (width / 2, height / 2), (width, height))

    @classmethod
    def orbiting(
        cls, points: Points, yaw: float, size: tuple[int, int], pitch: float = 0.0, distance: float = 5.0
    ) -> Camera:
        """Frames the points from `yaw` degrees round from the front and `pitch` degrees above."""
        to_world = np.eye(4)
        to_world[:3, :3] = Rotation.from_euler("xy", (-pitch, yaw), degrees=True).as_matrix()
        to_world[:3, 3] = (points.min(0) + points.max(0)) / 2 + distance * to_world[:3, 2]
        local = (points - to_world[:3, 3]) @ to_world[:3, :3]
        extent = np.abs(local[:, :2] / local[:, 2:]).max(0)
        return cls.centred(to_world, float((0.47 * np.array(size) / extent).min()), *size)

    @property
    def position(self) -> Float[np.ndarray, "3"]:
        return self.to_world[:3, 3]

    def cropped(self, box: Float[np.ndarray, "4"], size: tuple[int, int]) -> Camera:
        """The camera of a picture of this size made from the box (left, top, right, bottom)."""
        zoom = float(max(size) / (box[2:] - box[:2]).max())
        x, y = (self.centre - box[:2]) * zoom
        return replace(self, focal=self.focal * zoom, centre=(float(x), float(y)), size=size)

    def project(self, points: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 3"]:
        """Pixel x, pixel y and depth."""
        to_world = points.new_tensor(self.to_world)
        x, y, z = ((points - to_world[:3, 3]) @ to_world[:3, :3]).unbind(-1)
        scale = self.focal / (-z).clamp(min=NEAR)
        return torch.stack([self.centre[0] + x * scale, self.centre[1] - y * scale, -z], -1)

    def pixels(self, points: Points) -> Points:
        """`project` for arrays."""
        return self.project(torch.tensor(points, dtype=torch.float32)).numpy()
