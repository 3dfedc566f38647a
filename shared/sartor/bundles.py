"""Named arrays as bytes, for passing between stages."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np


def packed(arrays: Mapping[str, Any]) -> bytes:
    """Leaves out any that is None."""
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **{name: x for name, x in arrays.items() if x is not None})
    return buffer.getvalue()


def unpacked(data: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(data)))
