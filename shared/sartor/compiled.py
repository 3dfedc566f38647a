"""How every CPU kernel is compiled: once for a machine, and free of the interpreter's lock."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from torch import Tensor

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]


def kernel_with(**options: Any) -> Compiler:
    return njit(cache=True, nogil=True, error_model="numpy", **options)


kernel, inlined = kernel_with(), kernel_with(inline="always")


def arrays(*tensors: Tensor) -> list[np.ndarray]:
    """Views for a kernel. Were they not all contiguous, it would be compiled again for each layout."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]
