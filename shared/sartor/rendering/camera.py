"""A pinhole camera that looks down its own -Z with +Y up, as in glTF. Pixels run right and down."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor

from sartor.compiled import arrays
from sartor.geometry.mesh import Points
from sartor.rendering import kernels
from sartor.rendering.kernels import NEAR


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

    @cached_property
    def matrix(self) -> Float[np.ndarray, "3 4"]:
        """From the world to x and y times the depth, and the depth."""
        lens = np.array([[self.focal, 0, -self.centre[0]], [0, -self.focal, -self.centre[1]], [0, 0, -1]])
        return lens @ self.to_world[:3, :3].T @ np.c_[np.eye(3), -self.position]

    @cached_property
    def _matrices(self) -> dict[tuple[torch.device, torch.dtype], Tensor]:
        return {}

    def project(self, points: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 3"]:
        """Pixel x, pixel y and depth."""
        if points.ndim == 2 and points.dtype == torch.float32 and points.device.type == "cpu":
            return _Project.apply(points, self.matrix)  # type: ignore[no-untyped-call]
        if (kind := (points.device, points.dtype)) not in self._matrices:  # a copy to a GPU waits for it
            self._matrices[kind] = points.new_tensor(self.matrix)
        along, depth = (points @ self._matrices[kind][:, :3].T + self._matrices[kind][:, 3]).split([2, 1], -1)
        return torch.cat([along / depth.clamp(min=NEAR), depth], -1)

    def pixels(self, points: Points) -> Points:
        """`project` for arrays."""
        return kernels.project(np.ascontiguousarray(points, np.float32), self.matrix)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, points: Tensor, matrix: np.ndarray) -> Tensor:
        context.screen, context.matrix = kernels.project(*arrays(points), matrix), matrix
        return torch.from_numpy(context.screen)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(kernels.projection_gradient(context.screen, context.matrix, *arrays(gradient))), None
