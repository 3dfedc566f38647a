"""Lets a long reconstruction go on, in another process, from about where it stopped."""

import io
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

FORMAT_VERSION = 1
INTERVAL_S = 30.0  # so a reconstruction that is quicker than this writes nothing


class Checkpoints:
    """Holds the state of each descent in turn. One that had finished is restored at its last step."""

    def __init__(self, saved: bytes | None, write: Callable[[bytes], None]) -> None:
        stored = torch.load(io.BytesIO(saved), map_location="cpu") if saved else {}
        self._earlier: list[dict[str, Any]] = stored["descents"] if stored.get("version") == FORMAT_VERSION else []
        self._descents: list[dict[str, Any]] = []
        self._write, self._written_at = write, time.monotonic()
        self.random = np.random.default_rng(0)  # the reconstruction's own takes its place

    def begin(self, tensors: Sequence[Tensor]) -> int:
        """Returns how many of this descent's steps are done."""
        state = self._earlier.pop(0) if self._earlier else {}
        if [x.shape for x in state.get("tensors", ())] != [x.shape for x in tensors] or not state:
            self._earlier, state = [], {}  # another release may have laid out the surfaces otherwise
        self._descents.append(state)
        if state:
            for tensor, values in zip(tensors, state["tensors"], strict=True):
                tensor.copy_(values)
            self.random.bit_generator.state = state["random"]
        return int(state.get("steps", 0))

    def reached(self, steps: int, tensors: Sequence[Tensor]) -> None:
        self._descents[-1] = {"steps": steps, "tensors": [*tensors], "random": self.random.bit_generator.state}
        if time.monotonic() - self._written_at >= INTERVAL_S:
            torch.save({"version": FORMAT_VERSION, "descents": self._descents}, file := io.BytesIO())
            self._write(file.getvalue())
            self._written_at = time.monotonic()
