"""A question to a diffusion prior: how should this picture change?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from jaxtyping import Float32, UInt8

MOST_PIXELS, MOST_PROMPT_BYTES = 512, 512

Pixels = Float32[np.ndarray, "S S 3"]
Gradients = list[Float32[np.ndarray, "_ _ 3"]]


class Model(IntEnum):
    """Numbered as in the API."""

    COMPACT_CLOTH = 1
    COMPACT_HUMAN = 2
    FULL_CLOTH = 3
    FULL_HUMAN = 4

    @classmethod
    def of(cls, *, cloth: bool, full: bool) -> "Model":
        return cls[f"{'FULL' if full else 'COMPACT'}_{'CLOTH' if cloth else 'HUMAN'}"]

    @property
    def cloth(self) -> bool:
        return self.name.endswith("CLOTH")

    @property
    def full(self) -> bool:
        return self.name.startswith("FULL")


@dataclass(frozen=True, eq=False)
class Query:
    model: Model
    pixels: Pixels  # from 0 to 1
    condition: UInt8[np.ndarray, "S S 3"]
    prompt: str
    seed: int  # chooses the noise and its level


Guide = Callable[[Sequence[Query]], Gradients]  # the SDS gradient on each one's pixels
