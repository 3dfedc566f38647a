"""Makes a layer of what marching tetrahedra gave: reduced, cut open, in whole pieces, with UVs and weights."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sartor.body import rig
from sartor.geometry.cutting import largest_pieces, trim
from sartor.geometry.mesh import (
    Edges,
    Faces,
    Indices,
    Points,
    Scalars,
    compacted,
    components,
    half_edges,
    smoothed,
    unique_edges,
    unit,
    vertex_normals,
)
from sartor.geometry.reducing import reduced
from sartor.geometry.unwrapping import unwrap
from sartor.outfit import Layer
from sartor_reconstruction.surfaces.band import Band

LONGEST_SIDE, TOLERANCE = 0.019, 0.0006


def finished(
    template: Layer, band: Band, vertices: Points, faces: Faces, columns: Edges, shares: Scalars, opening: Scalars
) -> Layer:
    """Each vertex lies between two `columns`, `shares` of the way to the second. `opening` is by column."""
    pieces, rows = int(components(half_edges(template.faces), len(template.vertices)).max()) + 1, np.arange(len(shares))
    blend = sparse.csr_array(
        (np.c_[1 - shares, shares].ravel(), (rows.repeat(2), columns.ravel())), (len(rows), len(opening))
    )
    used, faces = compacted(reduced(vertices, largest_pieces(faces, pieces), LONGEST_SIDE, TOLERANCE))
    vertices, blend = _relaxed(vertices[used], faces), blend[used]
    cut, faces = trim(faces, blend @ np.where(band.on_edge, np.minimum(opening, -1e-4), opening))
    used, faces = compacted(largest_pieces(faces, pieces))
    vertices, blend = (cut @ vertices)[used], (cut @ blend)[used]

    face_at_column = np.zeros(len(opening), int)
    face_at_column[band.faces] = band.template_face[:, None]
    under = face_at_column[blend.argmax(axis=1)][faces]
    panel, grain = _panels(template)
    uv = unwrap(vertices, faces, _tidied(panel[under], faces), unit(grain[under].sum(1)))
    blend = blend @ band.from_template
    return replace(
        template,
        vertices=vertices.astype(np.float32),
        morph=(blend @ template.morph).astype(np.float32),
        weights=rig.limited(blend @ template.weights),
        faces=faces,
        uv=uv.astype(np.float32),
    )


def _relaxed(vertices: Points, faces: Faces) -> Points:
    """Evens the faces out by sliding their corners along the surface."""
    moves, normals = smoothed(vertices, unique_edges(faces)[0], 1) - vertices, vertex_normals(vertices, faces)
    return vertices + moves - normals * (moves * normals).sum(1, keepdims=True)


def _panels(template: Layer) -> tuple[Indices, Points]:
    """For each face, the number of its piece of the atlas, and the direction that is up there."""
    corners = np.unique(np.c_[template.faces.ravel(), template.uv.reshape(-1, 2)], axis=0, return_inverse=True)[1]
    panel = components(half_edges(corners.reshape(-1, 3)), int(corners.max()) + 1)[corners[::3]]
    sides = np.diff(template.vertices[template.faces], axis=1)
    (u1, v1), (u2, v2) = np.diff(template.uv, axis=1).transpose(1, 2, 0)[..., None]
    return panel, unit((u2 * sides[:, 0] - u1 * sides[:, 1]) * np.sign(u1 * v2 - u2 * v1))


def _tidied(panels: Faces, faces: Faces) -> Indices:
    """One panel for each face, from those of its corners, with seams that leave no face astray."""
    votes = np.zeros((faces.max() + 1, panels.max() + 1))
    votes[faces, panels] = 1
    return smoothed(votes, unique_edges(faces)[0], 4)[faces].sum(1).argmax(1)
