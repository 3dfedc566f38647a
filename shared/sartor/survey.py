"""What layering found in one scan: the input of the templates and of reconstruction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, UInt8

from sartor.bundles import packed, unpacked
from sartor.categories import Category


@dataclass(frozen=True, eq=False)
class Survey:
    """The person stands on y = 0 and faces +Z, scaled to about the standard height. Points are in no order."""

    points: Float[np.ndarray, "N 3"]
    normals: Float[np.ndarray, "N 3"]
    layers: UInt8[np.ndarray, "N 3"]  # as in a `LayeredScan`
    chart: Float[np.ndarray, "N 3"]  # the place on the mean body's rest pose that each point lies over
    gap: Float[np.ndarray, "N"]  # and how far above it
    order: UInt8[np.ndarray, "L"]  # the layers over the body, from the innermost out
    metres: Float[np.ndarray, "1"]  # in one unit here; 0 where the file's size fits no common unit
    # As many points as the scan's colours are worth.
    paint_points: Float[np.ndarray, "P 3"] | None = None
    paint_colours: UInt8[np.ndarray, "P 3"] | None = None

    @property
    def worn(self) -> tuple[Category, ...]:
        return tuple(map(Category, self.order))

    def to_bytes(self) -> bytes:
        return packed(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Survey:
        return cls(**unpacked(data))
