"""A scan as cells of four sizes, with the links between them that the network convolves over."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from sartor.geometry.mesh import Indices, Points, unit
from sartor_layering import kernels

SIZES = (0.012, 0.024, 0.048, 0.096)  # metres, on a person of the standard height
REACH = 1.5  # from the middle of the person, beyond which a point shares the outermost cells
FEATURES = 8 * kernels.RELIEF + 16


@dataclass(frozen=True, eq=False)
class Links:
    """For each of some rows, one of `count` others. Each direction is the other's gradient.

    Torch's own gradient of a gather is ten times slower on a CPU.
    """

    index: Int[np.ndarray, " N"]
    count: int

    def gathered(self, values: Tensor) -> Tensor:
        return _along(values, self, False)

    def summed(self, values: Tensor) -> Tensor:
        return _along(values, self, True)

    def averaged(self, values: Tensor) -> Tensor:
        return self.summed(values) / torch.from_numpy(np.bincount(self.index)[:, None]).to(values)

    @cached_property
    def groups(self) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, kernels.grouped(self.index, self.count)))


class _Along(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, links: Links, summing: bool) -> Tensor:
        context.links, context.summing = links, summing
        if not summing:
            return values.index_select(0, torch.from_numpy(links.index).to(values.device))
        order, starts = (x.to(values.device) for x in links.groups)
        return functional.embedding_bag(order, values.detach().contiguous(), starts, mode="sum")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _along(gradients[0], context.links, not context.summing), None, None


_along: Callable[[Tensor, Links, bool], Tensor] = _Along.apply


@dataclass(frozen=True, eq=False)
class Level:
    members: Links  # the cell of each point, or of each cell of the finer level
    centres: Points
    features: Float[np.ndarray, "N F"]
    neighbours: Int[np.ndarray, "N 9"]

    @cached_property
    def stencil(self) -> Links:
        return self.stencil_of(np.arange(len(self.centres)))

    def stencil_of(self, cells: Indices) -> Links:
        return Links(self.neighbours[cells].ravel(), len(self.centres))


def pyramid(
    points: Points, normals: Points, colours: Float[np.ndarray, "N 3"] | None, shift: float = 0.0
) -> list[Level]:
    """Of a person who stands along +Y and faces about +Z, at the standard height. Colours are from 0 to 1."""
    points = points - (points[:, 0].mean(), points[:, 1].min() + 0.9, points[:, 2].mean()) + shift
    tint = np.zeros_like(points) if colours is None else 2 * colours - 1
    rows, levels = np.hstack([points.clip(-REACH, REACH), normals, tint], dtype=np.float32), []
    for size in SIZES:
        voxels = np.floor(rows[:, :3] / size).astype(np.int64)
        members, rows, places, grid = kernels.cells(voxels - [voxels[:, k].min() - 1 for k in range(3)], rows)
        surface = np.hstack([rows[:, :3], unit(rows[:, 3:6]), rows[:, 6:]])
        neighbours, relief = kernels.stencils(surface, places, grid, size)
        within_parent = 2 * (rows[:, :3] / (2 * size) % 1) - 1
        coloured = np.full((len(rows), 1), colours is not None, np.float32)
        features = np.hstack([relief, 3 * rows[:, :3], rows[:, 3:], within_parent, surface[:, 3:6], coloured])
        levels.append(Level(Links(members, len(rows)), rows[:, :3], features, neighbours))
    return levels
