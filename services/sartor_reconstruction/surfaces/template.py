"""Smooth offsets on a template's own mesh, which keeps its UVs, weights and openings."""

from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from scipy import sparse
from torch import Tensor

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.contact.finding import TUBES
from sartor.garments.cloth import FLARE_DEPTH
from sartor.garments.parameters import WAIST
from sartor.geometry.mesh import laplacian, ramp, rim_edges, unique_edges, unit, vertex_areas, vertex_normals
from sartor.gradients import SparseMap, rows_of
from sartor.outfit import Layer, Outfit
from sartor_reconstruction.fields.smooth import SmoothField
from sartor_reconstruction.surfaces.surface import Mesh, freedom

SCALES = ((0.09, 0.00022), (0.025, 0.0003), (0.008, 0.00015))
FOLD_PACE, FOLD_TENSION, FOLD_SPRING = 6e-6, 0.12, 600.0
GIRTH_PACE, GIRTH_SPACING = 4e-3, 0.12
HEM_STIFFNESS = 6  # a rim's edges count this many times more
CLOTH_TENSION, BODY_TENSION = 0.15, 0.7


class TemplateSurface:
    def __init__(self, outfit: Outfit, template: Layer, device: str) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self._template, count = template, len(template.vertices)
        self._posed, self._faces = tensor(outfit.posed(template)), torch.from_numpy(template.faces).to(device)
        turns, columns = outfit.skinning(template)[..., :3].numpy(), np.arange(3 * count).reshape(-1, 3).repeat(3, 0)
        self._skinning = SparseMap(rows_of(turns.reshape(-1, 3), columns, 3 * count), device)
        edges = np.vstack([unique_edges(template.faces)[0], *[rim_edges(template.faces)] * HEM_STIFFNESS])
        roughness = laplacian(edges, count)
        self._tension = SparseMap(
            roughness * (BODY_TENSION if template.category is Category.BODY else CLOTH_TENSION), device
        )
        free = freedom(template.category, template.weights)
        self._smooth = SmoothField(template.vertices, template.faces, free, SCALES, device)
        areas = vertex_areas(template.vertices, template.faces)
        # Folds are a finer scale that only moves along the normal. Skin has none, and hems would fray.
        rims = np.isin(np.arange(len(areas)), rim_edges(template.faces))
        gain = (1 - 0.6 * rims) * np.sqrt(FOLD_PACE / np.maximum(areas, np.median(areas)))
        stiffness, scaling = (
            FOLD_TENSION * roughness + sparse.diags_array(FOLD_SPRING * areas),
            sparse.diags_array(gain),
        )
        self._fold_strain = SparseMap((scaling @ stiffness @ scaling).tocsr(), device)
        self._fold_moves = tensor(gain[:, None] * vertex_normals(template.vertices, template.faces))
        self._girths = tensor(_girth_modes(template)).flatten(1)
        self._folds = torch.zeros(count, 1, device=device, requires_grad=True)
        self._girth = torch.zeros(len(self._girths), device=device, requires_grad=True)
        self.parameters = self._smooth.parameters + [self._folds, self._girth] * (template.category in CLOTH)

    def mesh(self) -> Mesh:
        moves, strain = self._moves()
        posed = self._posed + self._skinning(moves.view(-1)).view(-1, 3)
        return Mesh(posed, self._faces, posed, strain)

    def layer(self) -> Layer:
        return replace(self._template, vertices=self._template.vertices + self._moves()[0].detach().cpu().numpy())

    def _moves(self) -> tuple[Float[Tensor, "V 3"], Float[Tensor, ""]]:
        """Of the vertices at rest, and their strain."""
        moves = self._smooth()
        strain = self._tension.energy(moves)
        if self._template.category in CLOTH:
            moves = moves.addcmul(self._folds, self._fold_moves) + (self._girth @ self._girths).view(-1, 3)
            strain = strain + self._fold_strain.energy(self._folds)
        return moves, strain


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
