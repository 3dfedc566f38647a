"""Smooth offsets on a template's own mesh, which keeps its UVs, weights and openings."""

from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.contact.finding import TUBES
from sartor.garments.cloth import FLARE_DEPTH
from sartor.garments.parameters import WAIST
from sartor.geometry.mesh import ramp, rim_edges, unique_edges, unit, vertex_areas, vertex_normals
from sartor.outfit import Layer, Outfit
from sartor_reconstruction.fields.smooth import SmoothField
from sartor_reconstruction.surfaces.surface import Mesh, freedom, roughness

SCALES = ((0.09, 0.00022), (0.025, 0.0003), (0.008, 0.00015))
FOLD_PACE, FOLD_TENSION, FOLD_SPRING = 6e-6, 0.12, 600.0
GIRTH_PACE, GIRTH_SPACING = 4e-3, 0.12
HEM_STIFFNESS = 6  # a rim's edges count this many times more
CLOTH_TENSION, BODY_TENSION = 0.15, 0.7


class TemplateSurface:
    def __init__(self, outfit: Outfit, template: Layer, device: str) -> None:
        self._template, self._skinning = template, outfit.skinning(template).to(device)
        edges = np.vstack([unique_edges(template.faces)[0], *[rim_edges(template.faces)] * HEM_STIFFNESS])
        self._rest, self._morph, self._faces, self._edges = (
            torch.from_numpy(array).to(device) for array in (template.vertices, template.morph, template.faces, edges)
        )
        self._tension = BODY_TENSION if template.category is Category.BODY else CLOTH_TENSION
        self._freedom = self._rest.new_tensor(freedom(template.category, template.weights)[:, None])
        self._smooth = SmoothField(template.vertices, template.faces, 3, SCALES, device)
        areas = vertex_areas(template.vertices, template.faces)
        # Folds are a finer scale that only moves along the normal. Skin has none, and hems would fray.
        rims = np.isin(np.arange(len(areas)), rim_edges(template.faces))
        self._fold_areas = self._rest.new_tensor(areas[:, None])
        foldable = (
            (template.category in CLOTH) * (1 - 0.6 * rims) * np.sqrt(FOLD_PACE / np.maximum(areas, np.median(areas)))
        )
        self._fold_gain = self._rest.new_tensor(foldable[:, None])
        self._normals = self._rest.new_tensor(vertex_normals(template.vertices, template.faces))
        self._girths = self._rest.new_tensor(_girth_modes(template))
        self._folds = torch.zeros_like(self._fold_gain, requires_grad=True)
        self._girth = self._rest.new_zeros(len(self._girths), requires_grad=True)
        self.parameters = [*self._smooth.parameters, self._folds, self._girth]

    def mesh(self) -> Mesh:
        rest, offsets, folds = self._shaped()
        strain = self._tension * roughness(offsets, self._edges) + FOLD_TENSION * roughness(folds, self._edges)
        strain = strain + FOLD_SPRING * (self._fold_areas * folds.square()).sum()
        posed = rig.apply(self._skinning, rest + self._morph)
        return Mesh(posed, self._faces, posed, strain)

    def layer(self) -> Layer:
        return replace(self._template, vertices=self._shaped()[0].detach().cpu().numpy())

    def _shaped(self) -> tuple[Float[Tensor, "V 3"], Float[Tensor, "V 3"], Float[Tensor, "V 1"]]:
        """The vertices at rest, with their smooth offsets and their folds."""
        offsets, folds = self._freedom * self._smooth(), self._fold_gain * self._folds
        rest = self._rest + offsets + torch.tensordot(self._girth, self._girths, 1) + folds * self._normals
        return rest, offsets, folds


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
