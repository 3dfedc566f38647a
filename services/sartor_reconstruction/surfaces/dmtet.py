"""Deep Marching Tetrahedra (Shen et al. 2021) in a band, cut open by a second field as in G-Shell (Liu et al. 2024)."""

from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.body import rig
from sartor.categories import Category
from sartor.geometry.cutting import clip
from sartor.geometry.mesh import unique_edges, vertex_areas
from sartor.geometry.tetrahedra import at_crossings, march
from sartor.outfit import Layer, Outfit
from sartor_reconstruction.fields.hash_grid import HashField, cell_sizes
from sartor_reconstruction.fields.smooth import SmoothField
from sartor_reconstruction.surfaces.band import Band
from sartor_reconstruction.surfaces.finishing import finished
from sartor_reconstruction.surfaces.surface import Mesh, freedom

FINEST, ROWS = 1024, 2**16
SPACING = 0.009  # metres between columns, below which a finer level of the field adds nothing
PACE = 3e-4  # metres that each level moves the surface a step, for one wrong silhouette
OPENING_SCALES = ((0.03, 0.0012), (0.008, 0.001))
MOST_DEFORMATION = 0.002
LEAST_DROP = 0.004  # of the field along an edge, below which its crossing is trusted less
CLOTH_TENSION, BODY_TENSION, OPENING_TENSION = 0.04, 0.3, 0.03
SPRING = 10.0  # holds what no view sees to the template


class DmtetSurface:
    """The field is the template's signed distance less a hash field of so many `levels`, which also moves the nodes."""

    def __init__(self, outfit: Outfit, template: Layer, levels: int, random: np.random.Generator, device: str) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self._template, self._band = template, (band := Band.around(template))
        weights, self._columns = band.from_template @ template.weights, len(band.feet)
        skinning = rig.blend(torch.tensor(weights, dtype=torch.float32), outfit.transforms).to(device)
        self._rest = tensor(band.nodes.reshape(-1, 3))
        morphed = tensor(band.nodes + band.from_template @ template.morph)
        self._posed = torch.cat([rig.apply(skinning, level) for level in morphed])
        self._turns, self._heights = skinning[..., :3].contiguous(), tensor(band.heights.ravel())
        self._freedom = tensor(freedom(template.category, weights)[:, None])
        # The innermost and outermost nodes keep their signs, so the surface stays in the band and has no hole.
        self._bounds = tensor(np.repeat([[-np.inf, np.inf]], len(self._heights), 0))
        self._bounds[: self._columns, 1], self._bounds[-self._columns :, 0] = -1e-4, 1e-4
        self._area = float(vertex_areas(band.feet, band.faces).mean())

        cells = cell_sizes(FINEST)[:levels]
        gains = np.sqrt(PACE / np.maximum(cells, SPACING)) * np.minimum(cells / SPACING, 1)
        self._field = HashField(cells, gains, 4, ROWS, random, device)
        closed = template.category is Category.BODY
        self._tension = BODY_TENSION if closed else CLOTH_TENSION
        self._rims = (
            None if closed else SmoothField(band.feet, band.faces, np.ones(self._columns), OPENING_SCALES, device)
        )
        self._opening = tensor(band.opening)
        self._sides = torch.from_numpy(unique_edges(band.faces)[0]).to(device)
        self.parameters = self._field.parameters + (self._rims.parameters if self._rims else [])

        # The field is worked out only at the nodes that the surface last passed between.
        self._known = self._heights.clone()
        self._active = self._marched(self._known)[0]

    def mesh(self) -> Mesh:
        field, moves = self._evaluated()
        nodes, edges, faces = self._marched(field)
        self._active, columns = nodes, nodes % self._columns
        near, swelling = field[nodes], self._heights[nodes] - field[nodes]
        posed = self._posed[nodes] + (self._turns[columns] * moves[nodes, None]).sum(2)
        strain = self._tension * roughness(swelling, edges) + SPRING * self._area * swelling.square().sum()
        if self._rims is None:
            vertices = at_crossings(posed, near, edges, LEAST_DROP)
        else:
            shift = self._shift(self._rims)
            strain = strain + OPENING_TENSION * roughness(shift, self._sides)
            opening = (self._opening + shift)[columns, None]
            vertices, faces = _opened(at_crossings(torch.cat([posed, opening], 1), near, edges, LEAST_DROP), faces)
        anchors = at_crossings(self._posed, field, self._over_template(field), LEAST_DROP)
        return Mesh(vertices, torch.from_numpy(faces).to(vertices.device), anchors, strain)

    @torch.no_grad()
    def layer(self) -> Layer:
        for _ in range(3):  # until the surface rests between nodes that are up to date
            field, moves = self._evaluated()
            self._active, edges, faces = self._marched(field)
        if self._rims is None:  # the body keeps its mesh
            projected = at_crossings(self._rest, field, self._over_template(field))
            return replace(self._template, vertices=projected.cpu().numpy())
        edges = self._active[edges]
        start, end = field[edges.T].cpu().numpy()
        vertices = at_crossings(self._rest + moves, field, edges).cpu().numpy()
        opening = (self._opening + self._shift(self._rims)).cpu().numpy()
        columns = (edges % self._columns).cpu().numpy()
        return finished(self._template, self._band, vertices, faces, columns, start / (start - end), opening)

    def _shift(self, rims: SmoothField) -> Float[Tensor, " U"]:
        """Of the opening field. However wrong the labels are, the middle of a layer stays."""
        return rims()[:, 0].clamp(min=-0.8 * float(self._band.opening.max()))

    def _evaluated(self) -> tuple[Float[Tensor, " N"], Float[Tensor, "N 3"]]:
        """The field and the deformation at every node."""
        active = self._active
        outputs = self._freedom[active % self._columns] * self._field(self._rest[active])
        field = self._known.index_put((active,), (self._heights[active] - outputs[:, 0]).clamp(*self._bounds[active].T))
        self._known = field.detach()
        moves = MOST_DEFORMATION * (outputs[:, 1:] * (0.3 / MOST_DEFORMATION)).tanh()
        return field, torch.zeros_like(self._rest).index_put((active,), moves)

    def _marched(self, field: Float[Tensor, " N"]) -> tuple[Int[Tensor, " M"], Int[Tensor, "V 2"], np.ndarray]:
        """The nodes beside the surface, the crossed edges as pairs of those, and the faces."""
        edges, faces = march(self._band.tetrahedra, field.detach().cpu().numpy())
        used = np.zeros(len(field), bool)
        used[edges] = True
        nodes, pairs = np.flatnonzero(used), (used.cumsum() - 1)[edges]
        return torch.from_numpy(nodes).to(field.device), torch.from_numpy(pairs).to(field.device), faces

    def _over_template(self, field: Float[Tensor, " N"]) -> Int[Tensor, "A 2"]:
        """The innermost crossed edge on the column of each of the template's vertices."""
        count = len(self._template.vertices)
        above = (field.view(-1, self._columns)[:, :count] > 0).byte().argmax(0) * self._columns
        above = above + torch.arange(count, device=field.device)
        return torch.stack([above - self._columns, above], 1)


def roughness(values: Float[Tensor, " V"], edges: Int[Tensor, "E 2"]) -> Float[Tensor, ""]:
    return (values.take(edges[:, 0]) - values.take(edges[:, 1])).square().sum()


def _opened(vertices: Float[Tensor, "V 4"], faces: np.ndarray) -> tuple[Float[Tensor, "W 3"], np.ndarray]:
    """Keeps where the fourth column is positive."""
    points, opening = vertices[:, :3], vertices[:, 3]
    edges, faces = clip(faces, opening.detach().cpu().numpy())
    rim = at_crossings(points, opening, torch.from_numpy(edges).to(points.device), LEAST_DROP)
    return torch.cat([points, rim]), faces
