"""What the optimiser and the losses ask of any kind of surface."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.body import rig
from sartor.categories import Category
from sartor.geometry.mesh import Scalars
from sartor.outfit import Layer, Outfit
from sartor.rendering.topology import Topology

BODY_PACE = 0.5


@dataclass(frozen=True)
class Mesh:
    posed: Float[Tensor, "V 3"]
    faces: Int[Tensor, "F 3"]  # the very same tensor for as long as they stay the same
    anchors: Float[Tensor, "A 3"]  # where the surface is over each vertex of its template, for contacts to follow
    strain: Float[Tensor, ""]  # the surface's own regulariser


@dataclass(frozen=True)
class Figure:
    """Every layer's mesh at one step, apart and as one."""

    meshes: list[Mesh]
    posed: Float[Tensor, "V 3"]
    topology: Topology


@runtime_checkable
class Surface(Protocol):
    """One layer in the rest pose, skinned to the photo's. Its parameters are scaled for gradient steps of 1."""

    parameters: list[Tensor]

    def mesh(self) -> Mesh: ...

    def layer(self) -> Layer: ...


class FixedSurface:
    def __init__(self, outfit: Outfit, layer: Layer, device: str) -> None:
        posed = torch.from_numpy(outfit.posed(layer)).to(device)
        self._layer, self._mesh = (
            layer,
            Mesh(posed, torch.from_numpy(layer.faces).to(device), posed, posed.new_zeros(())),
        )
        self.parameters: list[Tensor] = []

    def mesh(self) -> Mesh:
        return self._mesh

    def layer(self) -> Layer:
        return self._layer


def freedom(category: Category, weights: rig.Weights) -> Scalars:
    """How readily each vertex moves. The face, hands and feet are too fine for a silhouette to improve."""
    if category is not Category.BODY:
        return np.ones(len(weights))
    return np.sqrt(BODY_PACE) * (1 - rig.share(weights, "head", "left_hand", "right_hand", "left_foot", "right_foot"))
