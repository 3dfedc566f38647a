"""Lays panels of a mesh flat in one atlas, at one scale and with the fabric's grain upright."""

import numpy as np
from jaxtyping import Float
from scipy import sparse

from sartor.geometry.mesh import (
    Faces,
    Indices,
    Points,
    compacted,
    components,
    face_normals,
    factorised,
    half_edges,
    unit,
)

MARGIN = 0.012  # metres between panels
RELAXATIONS = 5


def unwrap(vertices: Points, faces: Faces, panel: Indices, grain: Points) -> Float[np.ndarray, "F 3 2"]:
    """UVs of each face's corners. `panel` groups the faces; `grain` is the direction of each that points up."""
    used, corners = compacted(faces + len(vertices) * panel[:, None])
    flat = _flattened(vertices[used % len(vertices)], corners, grain)
    return _packed(flat * (1, -1), components(half_edges(corners), len(used)))[corners]


def _flattened(vertices: Points, faces: Faces, grain: Points) -> Float[np.ndarray, "V 2"]:
    """As rigid as possible (Liu et al. 2008), started with every face turned to the grain."""
    normals = face_normals(vertices, faces)
    double_area = np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    across = unit(np.cross(grain, normals))
    up = np.cross(unit(normals), across)
    # In each face's own plane as complex numbers, a rotation is a product and the best one a phase.
    local = np.einsum("fkd,fd->fk", vertices[faces], across + 1j * up)
    gradient = 1j * (np.roll(local, 1, axis=1) - np.roll(local, -1, axis=1)) / double_area
    rows, weight = np.repeat(np.arange(len(faces)), 3), np.sqrt(double_area)
    operator = sparse.csr_array(((gradient * weight).ravel(), (rows, faces.ravel())))
    system = operator.real.T @ operator.real + operator.imag.T @ operator.imag + 1e-8 * sparse.eye_array(len(vertices))
    solve = factorised(system.tocsc()).solve
    turn = np.ones(len(faces), complex)
    for _ in range(RELAXATIONS):
        pull = operator.T @ (turn * weight[:, 0])
        flat = solve(np.c_[pull.real, pull.imag])
        turn = np.exp(1j * np.angle(operator.conj() @ (flat[:, 0] + 1j * flat[:, 1])))
    return flat


def _packed(flat: Float[np.ndarray, "V 2"], piece: Indices) -> Float[np.ndarray, "V 2"]:
    """Shelves of pieces, tallest first, in the smallest square that holds them."""
    members = [piece == number for number in range(piece.max() + 1)]
    low = np.array([flat[member].min(0) for member in members]) - MARGIN
    size = np.array([flat[member].max(0) for member in members]) + MARGIN - low
    side = max(np.sqrt(size.prod(1).sum()), size.max())
    while True:
        places, x, y, shelf = np.zeros_like(size), 0.0, 0.0, 0.0
        for number in np.argsort(-size[:, 1]):
            if x + size[number, 0] > side:
                x, y, shelf = 0.0, y + shelf, 0.0
            places[number] = x, y
            x, shelf = x + size[number, 0], max(shelf, size[number, 1])
        if y + shelf <= side:
            return (flat + (places - low)[piece]) / side
        side *= 1.03
