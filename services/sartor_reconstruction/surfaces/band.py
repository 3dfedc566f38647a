"""The narrow band round a template: a column of nodes through each vertex, and tetrahedra between the columns.

A node's height on its column is its signed distance, and the column gives its skinning weights. Sheets that face
each other, as trouser legs do, have columns of their own, so they cannot fuse.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.spatial import KDTree

from sartor.categories import Category
from sartor.geometry.mesh import (
    Faces,
    Indices,
    Mask,
    Points,
    Scalars,
    blurred,
    face_normals,
    faces_past,
    open_sides,
    rim_edges,
    smoothed,
    sum_at_vertices,
    unique_edges,
    unit,
    vertex_normals,
)
from sartor.geometry.segments import segment_hits
from sartor.geometry.subdividing import subdivision
from sartor.geometry.tetrahedra import Tetrahedra, stacked_prisms
from sartor.outfit import Layer

HEIGHTS = np.array([-0.03, -0.017, -0.006, 0.006, 0.018, 0.031, 0.045, 0.061, 0.079, 0.1])  # where there is room
BODY_HEIGHTS = np.array([-0.025, -0.008, 0.008, 0.025])
MARGIN_RINGS, RING_WIDTH = 3, 0.014  # the band goes on past each rim, so that hems can move out as well as in
HAIR_RINGS = 5
SPREAD = 0.03  # metres over which the columns' directions are evened out
LEAST_ROOM = 0.002


@dataclass(frozen=True, eq=False)
class Band:
    """The first columns are those of the template's own vertices."""

    faces: Faces  # of the sheet through the columns' feet
    feet: Points
    from_template: sparse.csr_array  # takes values at the template's vertices to the columns
    template_face: Indices  # that each face lies in or beside
    opening: Scalars  # the distance inside the template's rims, and below zero in the margin
    heights: Float[np.ndarray, "K U"]
    nodes: Float[np.ndarray, "K U 3"]
    tetrahedra: Tetrahedra

    @property
    def on_edge(self) -> Mask:
        return np.isin(np.arange(len(self.feet)), rim_edges(self.faces))

    @classmethod
    def around(cls, template: Layer) -> Band:
        feet, faces, body = template.vertices.astype(float), template.faces, template.category is Category.BODY
        blend, source, opening = sparse.eye_array(len(feet), format="csr"), np.arange(len(faces)), np.ones(len(feet))
        if not body:
            opening = KDTree(feet[np.unique(rim_edges(faces))]).query(feet)[0]
            rings = HAIR_RINGS if template.category is Category.HAIR else MARGIN_RINGS
            margin, beyond, over, more_faces, beside = _margin(feet, faces, rings)
            feet, opening, faces = np.vstack([feet, margin]), np.r_[opening, -beyond], np.vstack([faces, more_faces])
            blend, source = sparse.vstack([blend, blend[over]]).tocsr(), np.r_[source, beside]
            finer = subdivision(faces)
            feet, opening, blend, faces = finer.smooth @ feet, finer.linear @ opening, finer.linear @ blend, finer.faces
            source = np.r_[source.repeat(3), source]
        normals = vertex_normals(feet, faces)
        directions = unit(unit(blurred(normals, feet, faces, SPREAD)) + 0.3 * normals)
        levels = BODY_HEIGHTS if body else HEIGHTS
        below, above = (_room(feet, faces, x * directions) for x in levels[[0, -1]])
        heights = levels[:, None] * np.where(levels[:, None] < 0, below, above)
        nodes = feet + heights[..., None] * directions
        return cls(faces, feet, blend, source, opening, heights, nodes, stacked_prisms(faces, len(feet), len(levels)))


def _margin(vertices: Points, faces: Faces, rings: int) -> tuple[Points, Scalars, Indices, Faces, Indices]:
    """Rings past the rims: vertices, how far past each is, the rim vertex under it, faces, and the face beside each."""
    edges, beside = rim_edges(faces), np.nonzero(open_sides(faces))[0]
    rim, ends = np.unique(edges, return_inverse=True)
    normals = unit(smoothed(vertex_normals(vertices, faces), unique_edges(faces)[0], 4))
    along = vertices[edges[:, 1]] - vertices[edges[:, 0]]
    outward = np.cross(along, normals[edges].mean(1))
    sums = sum_at_vertices(outward, ends[:, [0, 1, 1]], len(rim))
    reach = rings * RING_WIDTH * unit(smoothed(unit(sums), ends, 4))
    # Rims that face each other share the gap, and the margin narrows where it would fold over in a notch.
    share, sheet = np.ones(len(rim)), KDTree(vertices)
    for _ in range(10):
        tips = vertices[rim] + share[:, None] * reach
        crowded = sheet.query(tips)[0] < 0.7 * share * rings * RING_WIDTH
        crowded[ends[((tips[ends[:, 1]] - tips[ends[:, 0]]) * along).sum(1) < 0.3 * (along**2).sum(1)]] = True
        share[crowded] *= 0.75
        share = np.minimum(share, smoothed(share, ends, 2))
    steps = np.arange(1, rings + 1)[:, None] / rings * np.maximum(share, 0.15)
    return (
        (vertices[rim] + steps[..., None] * reach).reshape(-1, 3),
        steps.ravel() * rings * RING_WIDTH,
        np.tile(rim, rings),
        faces_past(rim, ends, len(vertices), rings),
        np.tile(beside, 2 * rings),
    )


def _room(feet: Points, faces: Faces, reach: Points) -> Scalars:
    """The share of its reach that each column has before it meets another sheet's, or its neighbours."""
    length, edges, flat = np.linalg.norm(reach[0]), unique_edges(faces)[0], face_normals(feet, faces)
    hits, share = segment_hits(feet + reach * LEAST_ROOM / length, feet + 2.2 * reach, feet, faces), np.ones(len(feet))
    np.minimum.at(share, hits.segment, hits.share)
    for _ in range(12):
        offset = face_normals(feet + share[:, None] * reach, faces)
        share[faces[(offset * flat).sum(1) < 0.15 * (flat * flat).sum(1)]] *= 0.75
        share = np.minimum(share, smoothed(share, edges, 2))
    return np.maximum(share, LEAST_ROOM / length)
