"""The faces of several layers over their stacked vertices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from jaxtyping import Int
from torch import Tensor

from sartor.outfit import Layer


@dataclass(frozen=True, eq=False)
class Topology:
    faces: Int[Tensor, "F 3"]
    layer: Int[Tensor, " F"]  # the number of each face's

    @cached_property
    def labels(self) -> Int[Tensor, " F"]:
        """As `label_cost` takes them."""
        return self.layer + 1

    @classmethod
    def stacking(cls, faces: Sequence[Tensor], vertex_counts: Sequence[int]) -> Topology:
        stacked = torch.cat([x + start for x, start in zip(faces, accumulate([0, *vertex_counts]), strict=False)])
        return cls(stacked, torch.cat([x.new_full((len(x),), number) for number, x in enumerate(faces)]))

    @classmethod
    def of(cls, layers: Sequence[Layer], device: str) -> Topology:
        return cls.stacking([torch.from_numpy(x.faces).to(device) for x in layers], [len(x.vertices) for x in layers])
