"""Trims a mesh along the zero line of a field, leaving a smooth rim and no slivers."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from sartor.geometry.mesh import Edges, Faces, Scalars, compacted, components, rim_edges, unique_edges

SNAP = 0.3  # a vertex this near the line, as a share of an edge, moves onto it


def trim(faces: Faces, field: Scalars) -> tuple[sparse.csr_array, Faces]:
    """Keeps where the field is positive. Returns the matrix that makes new vertices from old ones, and new faces.

    Cloth is only ever cut in from a rim: a negative island would be a hole, so it stays.
    """
    edges, sides = unique_edges(faces)
    field = _without_islands(field, faces, edges)
    count, on_rim = len(field), np.isin(np.arange(len(field)), rim_edges(faces))

    crossing = np.flatnonzero(field[edges].prod(1) < 0)
    both_ways = np.vstack([edges[crossing], edges[crossing, ::-1]])
    share = _crossing_share(field, both_ways)
    near = (share < SNAP) & (on_rim[both_ways[:, 1]] | ~on_rim[both_ways[:, 0]])
    moved = np.repeat(np.arange(count)[:, None], 2, axis=1)
    moved[both_ways[near, 0]] = both_ways[near]
    moves = np.zeros(count)
    moves[moved[:, 0] != moved[:, 1]] = _crossing_share(field, moved[moved[:, 0] != moved[:, 1]])
    sign = np.where(moves > 0, 0, np.sign(field))
    # Snapping can close a slit that is narrower than a face, and leave its wider parts as holes.
    if (cut_off := (field <= 0) & np.isin(np.arange(count), faces[_in_holes(sign[faces], sides)])).any():
        return trim(faces, np.where(cut_off, np.abs(field) + 1e-6, field))

    split = np.flatnonzero(sign[edges].prod(1) < 0)
    vertex_on_edge = np.full(len(edges), -1)
    vertex_on_edge[split] = count + np.arange(len(split))
    kept = _clipped(faces, sign[faces], vertex_on_edge[sides])
    used, kept = compacted(kept)
    ends = np.vstack([moved, edges[split]])[used]
    along = np.concatenate([moves, _crossing_share(field, edges[split])])[used]
    rows = np.repeat(np.arange(len(used)), 2)
    return sparse.csr_array((np.c_[1 - along, along].ravel(), (rows, ends.ravel())), (len(used), count)), kept


def clip(faces: Faces, field: Scalars) -> tuple[Edges, Faces]:
    """Keeps exactly where the field is positive. Returns the cut edges, each with a new vertex, and the new faces."""
    inside = field > 0
    count = inside[faces[:, 0]].astype(np.int8) + inside[faces[:, 1]] + inside[faces[:, 2]]
    partly = faces[(count > 0) & (count < 3)]
    edges, sides = unique_edges(partly)
    cut = inside[edges[:, 0]] != inside[edges[:, 1]]
    vertex_on_edge = np.where(cut, len(field) + cut.cumsum() - 1, -1)
    clipped = _clipped(partly, np.where(inside[partly], 1.0, -1.0), vertex_on_edge[sides])
    return edges[cut], np.vstack([faces.compress(count == 3, axis=0), clipped])


def largest_pieces(faces: Faces, count: int = 1) -> Faces:
    """Pieces that only touch at a vertex count as apart."""
    edges, sides = unique_edges(faces)
    links = np.c_[np.repeat(np.arange(len(faces)), 3), len(faces) + sides.ravel()]
    piece = components(links, len(faces) + len(edges))[: len(faces)]
    return faces[np.isin(piece, np.argsort(-np.bincount(piece), kind="stable")[:count])]


def _crossing_share(field: Scalars, edges: Edges) -> Scalars:
    start, end = field[edges.T]
    return start / (start - end)


def _without_islands(field: Scalars, faces: Faces, edges: Edges) -> Scalars:
    outside = field <= 0
    region = components(edges[outside[edges].all(1)], len(field))
    return np.where(outside & ~np.isin(region, region[rim_edges(faces)]), np.abs(field) + 1e-6, field)


def _in_holes(sign: Float[np.ndarray, "F 3"], sides: Faces) -> Bool[np.ndarray, "F"]:
    """The faces that lose a part from which no way leads through other lost parts to a rim."""
    lost = (np.minimum(sign, np.roll(sign, -1, axis=1)) < 0) | (sign <= 0).all(1, keepdims=True)
    links = np.c_[np.nonzero(lost)[0], len(sides) + sides[lost]]
    on_rim = np.bincount(sides.ravel()) == 1
    region = components(links, len(sides) + len(on_rim))
    return lost.any(1) & ~np.isin(region[: len(sides)], region[len(sides) :][on_rim])


def _clipped(faces: Faces, sign: Float[np.ndarray, "F 3"], on_side: Faces) -> Faces:
    """Walks round each face, keeping its inside corners and the cuts on its sides, and fans the polygon."""
    inside = (sign > 0).any(1)
    walk = np.stack([np.where(sign >= 0, faces, -1), on_side], -1).reshape(-1, 6)[inside]
    polygon = np.take_along_axis(walk, np.argsort(walk < 0, axis=1, kind="stable"), axis=1)
    return np.vstack([polygon[:, :3], polygon[polygon[:, 3] >= 0][:, [0, 2, 3]]])
