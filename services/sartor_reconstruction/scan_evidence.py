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
from sartor.geometry.mesh import Points, unit, vertex_areas, vertex_normals
from sartor.options import HeightSource
from sartor.outfit import Layer, Outfit
from sartor.survey import Survey
from sartor_reconstruction.losses import Term
from sartor_reconstruction.schedules import NONE, Schedule
from sartor_reconstruction.surfaces.surface import Figure, Mesh
from sartor_reconstruction.texture.scan_paint import ScanPainter

STIFFNESS = 3000.0  # about the most that the surfaces' steps are stable under
SLIDING = 0.06  # the pull along the surface, which brings a hem out to its points, against that across it
FAR, SUNK = 0.03, 0.003  # metres outside a layer, and inside it, past which a point pulls no harder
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
        tree = KDTree(_keys(self.survey.points, self.survey.normals)[:POINTS])
        pulls = {number: _Pull(self.survey, tree, start.layers[number].category) for number in moving}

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
    """Draws one layer to the points that show it: each point its nearest vertex, and each vertex in view its point."""

    def __init__(self, survey: Survey, tree: KDTree, category: Category) -> None:
        self._survey, self._tree, self._own = survey, tree, survey.layers[: tree.n, 0] == category
        self._faces: Tensor | None = None
        self._calls = 0

    def loss(self, mesh: Mesh) -> Float[Tensor, ""]:
        if mesh.faces is not self._faces or self._calls % MATCH_EVERY == 0:
            self._match(mesh)
        self._calls += 1
        miss = mesh.posed.index_select(0, self._vertex) - self._points
        misses = torch.cat([(miss * self._across).sum(1, keepdim=True), self._sliding * miss], 1)
        return STIFFNESS * (self._areas * functional.huber_loss(misses, torch.zeros_like(misses), "none", FAR)).sum()

    def _match(self, mesh: Mesh) -> None:
        posed, faces = mesh.posed.detach().cpu().numpy(), mesh.faces.cpu().numpy()
        normals, areas, own = vertex_normals(posed, faces), vertex_areas(posed, faces), np.flatnonzero(self._own)
        keys = _keys(posed, normals)
        drawn = KDTree(keys, balanced_tree=False).query(self._tree.data[own], eps=0.3)[1]
        # A vertex that many points fall on must not be torn out.
        shares = np.minimum(AREA / self._tree.n, 2 * areas[drawn] / np.bincount(drawn, minlength=1)[drawn])
        nearest = self._tree.query(keys, eps=0.5)[1]
        in_view = np.flatnonzero(self._own[nearest])
        vertex, point = np.r_[drawn, in_view], np.r_[own, nearest[in_view]]
        # The inside of a skirt faces the other way. Of folds too deep for the mesh, it keeps to the crests.
        facing = np.maximum((normals[vertex] * self._survey.normals[point]).sum(1), 0) ** 2
        sunk = ((posed[vertex] - self._survey.points[point]) * normals[vertex]).sum(1)
        trust = facing * SUNK / np.maximum(sunk, SUNK)
        self._faces, self._vertex = mesh.faces, torch.from_numpy(vertex).to(mesh.posed.device)
        self._points, self._across, self._areas, self._sliding = map(
            mesh.posed.new_tensor,
            (
                self._survey.points[point],
                unit(normals[vertex] + self._survey.normals[point]),
                (trust * np.r_[shares, areas[in_view]] / 2)[:, None],
                np.sqrt(SLIDING) * (np.arange(len(vertex)) < len(own))[:, None],
            ),
        )


def _keys(points: Points, normals: Points) -> Float[np.ndarray, "N 6"]:
    return np.hstack([points, NORMAL_PULL * normals])
