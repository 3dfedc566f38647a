"""Operations whose gradients are cheaper to state than for autograd to trace."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy import sparse
from torch import Tensor


def known(value: Float[Tensor, ""], of: Float[Tensor, "*N"], gradient: Float[Tensor, "*N"]) -> Float[Tensor, ""]:
    """The value, as a function `of` a tensor on which it has this gradient."""
    return _Known.apply(of, value, gradient)  # type: ignore[no-untyped-call]


def gradients_of(loss: Float[Tensor, ""], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Zero for any that the loss does not read."""
    return [x.contiguous() for x in torch.autograd.grad(loss, inputs, materialize_grads=True)]


class SparseMap:
    """A constant sparse matrix."""

    def __init__(self, matrix: sparse.csr_array, device: str | torch.device) -> None:
        matrix = matrix.astype(np.float32)
        self._ways: tuple[Any, ...] = (matrix, matrix.T)
        if torch.device(device).type != "cpu":
            self._ways = tuple(_on_device(x.tocsr(), device) for x in self._ways)

    def __call__(self, values: Float[Tensor, "N *C"]) -> Float[Tensor, "M *C"]:
        return _Product.apply(values, *self._ways)  # type: ignore[no-untyped-call]

    def energy(self, values: Float[Tensor, "N *C"]) -> Float[Tensor, ""]:
        """xᵀMx, summed over columns. The matrix must be symmetric."""
        product = _times(self._ways[0], values)
        return known(product.view(-1) @ values.detach().reshape(-1), values, 2 * product)


def rows_of(values: Float[np.ndarray, "R K"], columns: np.ndarray, width: int) -> sparse.csr_array:
    """The matrix with K entries in each row, at these columns."""
    starts = np.arange(0, values.size + 1, values.shape[1])
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(values), width))


def _on_device(matrix: sparse.csr_array, device: str | torch.device) -> Tensor:
    matrix.sum_duplicates()
    starts, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(starts, columns, values, matrix.shape, device=device, check_invariants=False)


def _times(matrix: Any, values: Tensor) -> Tensor:
    if isinstance(matrix, Tensor):
        return matrix @ values.detach()
    return torch.from_numpy(matrix @ values.detach().numpy())


class _Known(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, of: Tensor, value: Tensor, gradient: Tensor) -> Tensor:
        context.gradient = gradient
        return value.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient * context.gradient, None, None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, matrix: Any, transposed: Any) -> Tensor:
        context.transposed = transposed
        return _times(matrix, values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _times(context.transposed, gradient), None, None
