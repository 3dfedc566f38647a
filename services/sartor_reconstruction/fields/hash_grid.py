"""DeClotH's field: a multiresolution hash encoding (Müller et al. 2022) under a small MLP."""

from functools import partial
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy.linalg import hadamard
from torch import Tensor

from sartor.compiled import arrays
from sartor.threads import in_spans
from sartor_reconstruction.fields import kernels

LEVELS, COARSEST, HIDDEN = 16, 16, 32
EXTENT = 2.0  # metres of space that the resolutions divide


def cell_sizes(finest: int) -> Float[np.ndarray, " L"]:
    """In metres, of all the levels up to this resolution."""
    return EXTENT / np.geomspace(COARSEST, finest, LEVELS).round()


class HashField:
    """Starts at zero, as the plain sum of its levels times their gains, so that small steps have a known effect."""

    def __init__(
        self,
        cells: Float[np.ndarray, " L"],
        gains: Float[np.ndarray, " L"],
        channels: int,
        rows: int,
        random: np.random.Generator,
        device: str,
    ) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self._resolutions, self._gains = tensor(1 / cells), tensor(gains.repeat(2))
        # Hidden units come in opposite pairs, whose difference is linear.
        patterns = hadamard(2 * LEVELS)[: HIDDEN // 2, : 2 * len(cells)] / np.sqrt(2)
        self._tables = tensor(random.uniform(-1e-7, 1e-7, (len(cells), rows, 2)))  # at zero, ReLU passes no gradient
        self._first = tensor(np.vstack([patterns, -patterns]))
        self._second = tensor(np.hstack([np.eye(channels, HIDDEN // 2), -np.eye(channels, HIDDEN // 2)]))
        self.parameters = [x.requires_grad_() for x in (self._tables, self._first, self._second)]

    def __call__(self, points: Float[Tensor, "N 3"]) -> Float[Tensor, "N C"]:
        features = encode(points, self._tables, self._resolutions).flatten(0, 1)
        return (self._second @ ((self._first * self._gains) @ features).relu_()).T


def encode(
    points: Float[Tensor, "N 3"], tables: Float[Tensor, "L T 2"], resolutions: Float[Tensor, " L"]
) -> Float[Tensor, "L 2 N"]:
    """Differentiable in the tables, whose rows number a power of two. Resolutions are cells to a unit of `points`."""
    return _Encode.apply(points.detach().contiguous(), tables, resolutions)  # type: ignore[no-untyped-call]


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, points: Tensor, tables: Tensor, resolutions: Tensor) -> Tensor:
        context.inputs, context.shape = (points, resolutions), tables.shape
        features = points.new_empty(len(tables), 2, len(points))
        _run(points, tables.detach(), resolutions, features, scatter=False)
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        (points, resolutions), tables = context.inputs, gradient.new_zeros(context.shape)
        _run(points, tables, resolutions, gradient.contiguous(), scatter=True)
        return None, tables, None


def _run(*tensors: Tensor, scatter: bool) -> None:
    if tensors[0].device.type == "cpu":
        in_spans(partial(kernels.scatter if scatter else kernels.gather, *arrays(*tensors)), len(tensors[1]))
    else:
        from sartor_reconstruction.fields import cuda

        cuda.run(*tensors, scatter=scatter)
