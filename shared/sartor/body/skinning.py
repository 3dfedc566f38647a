"""Skinning that is differentiable in the joints' transforms and in the points, for a fit's inner loop."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy import sparse
from torch import Tensor

from sartor.body import rig
from sartor.compiled import arrays, kernel


class Skinning:
    def __init__(self, weights: rig.Weights, device: str) -> None:
        self._dense, rows = torch.from_numpy(weights).float().to(device), sparse.csr_array(weights, dtype=np.float32)
        self._rows = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32), rows.data

    def __call__(self, transforms: Float[Tensor, "J 3 4"], points: Float[Tensor, "V 3"]) -> Float[Tensor, "V 3"]:
        if points.device.type != "cpu":
            return rig.apply(rig.blend(self._dense, transforms), points)
        return _Skin.apply(transforms, points, self._rows)  # type: ignore[no-untyped-call]


class _Skin(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, transforms: Tensor, points: Tensor, rows: tuple[np.ndarray, ...]) -> Tensor:
        context.inputs = *rows, *arrays(transforms, points)
        return torch.from_numpy(_skinned(*context.inputs))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        on_transforms, on_points = _gradients(*context.inputs, *arrays(gradient))
        return torch.from_numpy(on_transforms), torch.from_numpy(on_points), None


@kernel
def _skinned(
    starts: np.ndarray, joints: np.ndarray, weights: np.ndarray, transforms: np.ndarray, points: np.ndarray
) -> np.ndarray:
    posed = np.zeros_like(points)
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        for slot in range(starts[point], starts[point + 1]):
            joint, weight = joints[slot], weights[slot]
            for axis in range(3):
                turned = (
                    transforms[joint, axis, 0] * x + transforms[joint, axis, 1] * y + transforms[joint, axis, 2] * z
                )
                posed[point, axis] += weight * (turned + transforms[joint, axis, 3])
    return posed


@kernel
def _gradients(
    starts: np.ndarray,
    joints: np.ndarray,
    weights: np.ndarray,
    transforms: np.ndarray,
    points: np.ndarray,
    gradient: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    on_transforms, on_points = np.zeros_like(transforms), np.zeros_like(points)
    for point in range(len(points)):
        if gradient[point, 0] == 0 and gradient[point, 1] == 0 and gradient[point, 2] == 0:
            continue
        for slot in range(starts[point], starts[point + 1]):
            joint = joints[slot]
            for axis in range(3):
                pull = weights[slot] * gradient[point, axis]
                on_transforms[joint, axis, 3] += pull
                for column in range(3):
                    on_transforms[joint, axis, column] += pull * points[point, column]
                    on_points[point, column] += pull * transforms[joint, axis, column]
    return on_transforms, on_points
