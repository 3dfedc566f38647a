"""Values at a mesh's vertices that gradient steps change smoothly (after Nicolet et al. 2021)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.compiled import arrays
from sartor.geometry.mesh import Faces, Points, Scalars, compacted, diffusion, factorised
from sartor_reconstruction.fields import kernels

NEGLIGIBLE = 2e-5  # in a unit triangular factor. At a short length, most entries are.

Scale = tuple[float, float]


class SmoothField:
    """A sum over `scales`: each a length over which it is smooth, and metres moved a step by one wrong silhouette.

    It has three channels, and is multiplied by each vertex's `freedom`.
    """

    def __init__(self, vertices: Points, faces: Faces, freedom: Scalars, scales: Sequence[Scale], device: str) -> None:
        used, faces = compacted(faces[(freedom[faces] > 0.01).any(1)])
        systems = [diffusion(vertices[used], faces, length) for length, _ in scales]
        gains = np.sqrt([4 * length * pace * areas for (length, pace), (_, areas) in zip(scales, systems, strict=True)])
        solver = _Factors if device == "cpu" else _Inverses
        self._solver = solver([x for x, _ in systems], gains, used, freedom, device)
        self.parameters = [torch.zeros(len(scales), len(used), 3, device=device, requires_grad=True)]

    def __call__(self) -> Float[Tensor, "V 3"]:
        return self._solver(self.parameters[0])


class _Factors:
    """Sparse triangular solves."""

    def __init__(
        self, systems: Sequence[Any], gains: Float[np.ndarray, "S U"], used: np.ndarray, freedom: Scalars, device: str
    ) -> None:
        self.count, self.scales = len(freedom), []
        for system, gain in zip(systems, gains, strict=True):
            factors = factorised(system)
            lower, order = factors.L, np.argsort(factors.perm_c)
            lower.data[np.abs(lower.data) < NEGLIGIBLE] = 0
            lower.setdiag(0)
            lower.eliminate_zeros()
            whole = (x.astype(np.uint32) for x in (lower.indptr, lower.indices, order, used[order]))
            real = (x.astype(np.float32) for x in (lower.data, factors.U.diagonal(), gain[order], freedom[used[order]]))
            self.scales.append((*whole, *real))

    def __call__(self, parameters: Float[Tensor, "S U 3"]) -> Float[Tensor, "V 3"]:
        return _Solve.apply(parameters, self)  # type: ignore[no-untyped-call]


class _Solve(torch.autograd.Function):
    """A symmetric solve is its own adjoint."""

    @staticmethod
    def forward(context: Any, parameters: Tensor, factors: _Factors) -> Tensor:
        context.factors, context.shape, field = factors, parameters.shape, np.zeros((factors.count, 3), np.float32)
        for own, (starts, rows, order, vertices, lower, pivots, gain, freedom) in zip(
            *arrays(parameters), factors.scales, strict=True
        ):
            kernels.solve(starts, rows, lower, pivots, own, order, gain, field, vertices, freedom)
        return torch.from_numpy(field)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        on_parameters, (on_field,) = np.zeros(context.shape, np.float32), arrays(gradient)
        for own, (starts, rows, order, vertices, lower, pivots, gain, freedom) in zip(
            on_parameters, context.factors.scales, strict=True
        ):
            kernels.solve(starts, rows, lower, pivots, on_field, vertices, freedom, own, order, gain)
        return torch.from_numpy(on_parameters), None


class _Inverses:
    """On a GPU, one dense product is far quicker than a triangular solve."""

    def __init__(
        self, systems: Sequence[Any], gains: Float[np.ndarray, "S U"], used: np.ndarray, freedom: Scalars, device: str
    ) -> None:
        self._used, self._count = torch.from_numpy(used).to(device), len(freedom)
        self._matrix = torch.empty(len(used), len(systems), len(used), device=device)
        for number, system in enumerate(x.tocoo() for x in systems):
            dense = torch.zeros(system.shape, dtype=torch.float64, device=device)
            dense[tuple(self._used.new_tensor(np.array(system.coords)))] = dense.new_tensor(system.data)
            self._matrix[:, number] = torch.cholesky_inverse(torch.linalg.cholesky(dense))
        self._matrix *= self._matrix.new_tensor(gains)
        self._matrix *= self._matrix.new_tensor(freedom[used, None, None])

    def __call__(self, parameters: Float[Tensor, "S U 3"]) -> Float[Tensor, "V 3"]:
        solved = self._matrix.flatten(1) @ parameters.flatten(0, 1)
        return solved.new_zeros(self._count, 3).index_copy(0, self._used, solved)
