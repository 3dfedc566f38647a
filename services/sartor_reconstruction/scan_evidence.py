"""A scan's answers to what reconstruction asks of its input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from sartor.body.model import HEIGHT
from sartor.categories import Category
from sartor.geometry.mesh import vertex_normals
from sartor.options import HeightSource
from sartor.outfit import Layer, Outfit
from sartor.survey import Survey
from sartor_reconstruction.losses import Term
from sartor_reconstruction.schedules import NONE, Schedule
from sartor_reconstruction.surfaces.surface import Figure, Mesh
from sartor_reconstruction.texture.scan_paint import ScanPainter

STIFFNESS = 2500.0  # about the most that the surfaces' steps are stable under
SLIDING = 0.03  # the pull along the surface, which brings a hem out to its points, against that across it
FAR = 0.012  # metres, past which a point pulls no harder
NORMAL_PULL = 0.02  # metres that a right angle between normals adds to a match's distance
POINTS, MATCH_EVERY = 30_000, 6
AREA = 2.0  # square metres of a person


@dataclass(frozen=True)
class ScanEvidence:
    survey: Survey

    def adapted(self, schedule: Schedule) -> Schedule:
        """The template losses stand in for a photo's missing sides, and the neural texture is fitted to a photo."""
        return replace(schedule, cloth_template=0.0, body_template=0.0, texture=NONE)

    def hooded(self, outfit: Outfit) -> Layer | None:
        crown = self.survey.layers[self.survey.chart[:, 1] > 1.62, 0]
        hoods = (x for x in outfit.layers if x.category in (Category.TOP, Category.OUTER))
        return next((x for x in hoods if (crown == x.category).sum() > len(crown) / 2), None)

    def terms(self, start: Outfit, moving: Sequence[int], schedule: Schedule, device: str) -> list[Term]:
        pulls = {number: _Pull(self.survey, start.layers[number].category, device) for number in moving}

        def term(figure: Figure) -> Float[Tensor, ""]:
            return torch.stack([pull.loss(figure.meshes[number]) for number, pull in pulls.items()]).sum()

        return [term]

    def painter(self, outfit: Outfit) -> ScanPainter:
        return ScanPainter(self.survey, outfit)

    def sized(self, outfit: Outfit) -> Outfit:
        if metres := float(self.survey.metres[0]):
            return replace(outfit.scaled(metres), height_source=HeightSource.MEASURED)
        return outfit.scaled(HEIGHT / outfit.height_m)


class _Pull:
    """Draws one layer to the points that show it."""

    def __init__(self, survey: Survey, category: Category, device: str) -> None:
        own = np.flatnonzero(survey.layers[:POINTS, 0] == category)
        self._keys = np.hstack([survey.points[own], NORMAL_PULL * survey.normals[own]])
        self._points, self._normals = (torch.from_numpy(x[own]).to(device) for x in (survey.points, survey.normals))
        self._weight = STIFFNESS * AREA / min(len(survey.points), POINTS)
        self._faces: Tensor | None = None
        self._calls = 0

    def loss(self, mesh: Mesh) -> Float[Tensor, ""]:
        if mesh.faces is not self._faces or self._calls % MATCH_EVERY == 0:
            self._match(mesh)
        self._calls += 1
        miss = mesh.posed.index_select(0, self._vertex) - self._points
        misses = torch.cat([(miss * self._across).sum(1, keepdim=True), np.sqrt(SLIDING) * miss], 1)
        costs = functional.huber_loss(misses, torch.zeros_like(misses), "none", FAR)
        return self._weight * (costs * self._trust).sum()

    def _match(self, mesh: Mesh) -> None:
        posed = mesh.posed.detach().cpu().numpy()
        normals = vertex_normals(posed, mesh.faces.cpu().numpy())
        vertex = KDTree(np.hstack([posed, NORMAL_PULL * normals]), balanced_tree=False).query(self._keys, eps=0.3)[1]
        self._faces, self._vertex = mesh.faces, torch.from_numpy(vertex).to(mesh.posed.device)
        own = self._normals.new_tensor(normals[vertex])
        self._across = functional.normalize(own + self._normals, dim=1)
        # The inside of a skirt faces the other way, and a vertex that many points fall on must not be torn out.
        crowding = np.bincount(vertex, minlength=1)[vertex] / (4 * len(vertex) / len(posed) + 8)
        self._trust = ((own * self._normals).sum(1, keepdim=True) > 0) / own.new_tensor(crowding[:, None]).clamp(min=1)
