"""Values at a mesh's vertices that gradient steps change smoothly (after Nicolet et al. 2021)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy.sparse.linalg import SuperLU
from torch import Tensor

from sartor.geometry.mesh import Faces, Points, diffusion


class SmoothField:
    """A sum over `scales`: each a length over which it is smooth, and metres moved a step by one wrong silhouette."""

    def __init__(
        self, vertices: Points, faces: Faces, channels: int, scales: Sequence[tuple[float, float]], device: str
    ) -> None:
        self._scales = []
        for length, pace in scales:
            factors, areas = diffusion(vertices, faces, length)
            gain = torch.tensor(np.sqrt(4 * length * pace * areas)[:, None], dtype=torch.float32, device=device)
            self._scales.append((factors, gain))
        self.parameters = [torch.zeros(len(vertices), channels, device=device, requires_grad=True) for _ in scales]

    def __call__(self) -> Float[Tensor, "V C"]:
        parts = [
            _Solve.apply(x * gain, factors)  # type: ignore[no-untyped-call]
            for x, (factors, gain) in zip(self.parameters, self._scales, strict=True)
        ]
        return torch.stack(parts).sum(0)


class _Solve(torch.autograd.Function):
    """A symmetric sparse solve, which is its own adjoint."""

    @staticmethod
    def forward(context: Any, values: Tensor, factors: SuperLU) -> Tensor:
        context.factors = factors
        return values.new_tensor(factors.solve(values.detach().cpu().numpy()))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Solve.forward(context, gradient, context.factors), None
