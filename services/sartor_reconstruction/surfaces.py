"""The shapes that the optimiser moves."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.sparse.linalg import SuperLU
from torch import Tensor

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.contact.finding import TUBES
from sartor.garments.cloth import FLARE_DEPTH
from sartor.garments.parameters import WAIST
from sartor.geometry.mesh import diffusion, ramp, rim_edges, unique_edges, unit, vertex_normals
from sartor.outfit import Layer

# Offsets are a sum over these (length over which they are smooth, metres moved a step by one wrong silhouette).
SCALES = ((0.09, 0.00022), (0.025, 0.0003), (0.008, 0.00015))
FOLD_PACE, FOLD_TENSION, FOLD_SPRING = 6e-6, 0.12, 600.0
GIRTH_PACE, GIRTH_SPACING = 4e-3, 0.12
BODY_PACE = 0.5
HEM_STIFFNESS = 6  # a rim's edges count this many times more
CLOTH_TENSION, BODY_TENSION = 0.15, 0.7


@dataclass(frozen=True)
class Mesh:
    rest: Float[Tensor, "V 3"]
    posed: Float[Tensor, "V 3"]
    faces: Int[Tensor, "F 3"]
    strain: Float[Tensor, ""]  # the surface's own regulariser


@runtime_checkable
class Surface(Protocol):
    """One layer in the rest pose, skinned to the photo's. Its parameters are scaled for gradient steps of 1."""

    parameters: list[Tensor]

    def mesh(self) -> Mesh: ...

    def layer(self) -> Layer: ...


class TemplateSurface:
    """Smooth offsets on a template's own mesh, which keeps its UVs, weights and openings."""

    def __init__(self, template: Layer, skinning: Float[Tensor, "V 3 4"], device: str) -> None:
        self._template, self._skinning = template, skinning.to(device)
        edges = np.vstack([unique_edges(template.faces)[0], *[rim_edges(template.faces)] * HEM_STIFFNESS])
        self._rest, self._morph, self._faces, self._edges = (
            torch.from_numpy(array).to(device) for array in (template.vertices, template.morph, template.faces, edges)
        )
        freedom, self._tension = np.ones(len(template.vertices)), CLOTH_TENSION
        if template.category is Category.BODY:  # the face, hands and feet are too fine for a silhouette to improve
            ends = ("head", "left_hand", "right_hand", "left_foot", "right_foot")
            freedom, self._tension = np.sqrt(BODY_PACE) * (1 - rig.share(template.weights, *ends)), BODY_TENSION
        self._freedom = self._rest.new_tensor(freedom[:, None])
        self._scales = []
        for length, pace in SCALES:
            factors, areas = diffusion(template.vertices, template.faces, length)
            self._scales.append((factors, self._rest.new_tensor(np.sqrt(4 * length * pace * areas)[:, None])))
        # Folds are a finer scale that only moves along the normal. Skin has none, and hems would fray.
        rims = np.isin(np.arange(len(areas)), rim_edges(template.faces))
        self._fold_areas = self._rest.new_tensor(areas[:, None])
        foldable = (
            (template.category in CLOTH) * (1 - 0.6 * rims) * np.sqrt(FOLD_PACE / np.maximum(areas, np.median(areas)))
        )
        self._fold_gain = self._rest.new_tensor(foldable[:, None])
        self._normals = self._rest.new_tensor(vertex_normals(template.vertices, template.faces))
        self._girths = self._rest.new_tensor(_girth_modes(template))
        self._smooth = [torch.zeros_like(self._rest, requires_grad=True) for _ in SCALES]
        self._folds = torch.zeros_like(self._fold_gain, requires_grad=True)
        self._girth = self._rest.new_zeros(len(self._girths), requires_grad=True)
        self.parameters = [*self._smooth, self._folds, self._girth]

    def mesh(self) -> Mesh:
        parts = [
            _Solve.apply(x * gain, factors)  # type: ignore[no-untyped-call]
            for x, (factors, gain) in zip(self._smooth, self._scales, strict=True)
        ]
        offsets = self._freedom * torch.stack(parts).sum(0)
        folds = self._fold_gain * self._folds
        rest = self._rest + offsets + torch.tensordot(self._girth, self._girths, 1) + folds * self._normals
        stretch = offsets.index_select(0, self._edges[:, 0]) - offsets.index_select(0, self._edges[:, 1])
        creases = folds.index_select(0, self._edges[:, 0]) - folds.index_select(0, self._edges[:, 1])
        strain = self._tension * stretch.square().sum() + FOLD_TENSION * creases.square().sum()
        strain = strain + FOLD_SPRING * (self._fold_areas * folds.square()).sum()
        return Mesh(rest, rig.apply(self._skinning, rest + self._morph), self._faces, strain)

    def layer(self) -> Layer:
        return replace(self._template, vertices=self.mesh().rest.detach().cpu().numpy())


def _girth_modes(template: Layer) -> Float[np.ndarray, "M V 3"]:
    """Widens a skirt all round at each level. Without them, cloth that is wide from the front stays flat."""
    if template.category not in TUBES:
        return np.zeros((0, *template.vertices.shape))
    height, trunk = template.vertices[:, 1], 1 - rig.share(template.weights, "left_upper_arm", "right_upper_arm")
    middle = np.average(template.vertices, 0, trunk + 1e-6)
    outward = unit((template.vertices - middle) * (1, 0, 1)) * (1, 0, FLARE_DEPTH)
    levels = np.arange(WAIST - GIRTH_SPACING, height.min() - GIRTH_SPACING, -GIRTH_SPACING)
    shares = trunk * ramp(np.abs(height - levels[:, None]), GIRTH_SPACING, 0)
    return np.sqrt(GIRTH_PACE) * shares[..., None] * outward


class _Solve(torch.autograd.Function):
    """A symmetric sparse solve, which is its own adjoint."""

    @staticmethod
    def forward(context: Any, values: Tensor, factors: SuperLU) -> Tensor:
        context.factors = factors
        return values.new_tensor(factors.solve(values.detach().cpu().numpy()))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Solve.forward(context, gradient, context.factors), None
