"""Splits every face in four."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse

from sartor.geometry.mesh import Faces, adjacency, unique_edges


@dataclass(frozen=True, eq=False)
class Subdivision:
    """Matrices that make the fine mesh's vertex values from the coarse mesh's."""

    linear: sparse.csr_array
    smooth: sparse.csr_array  # Loop's scheme, sharpened first so that the surface doesn't shrink
    faces: Faces


def subdivision(faces: Faces) -> Subdivision:
    edges, sides = unique_edges(faces)
    count, on_rim = int(faces.max()) + 1, np.bincount(sides.ravel()) == 1
    same = sparse.eye_array(count, format="csr")
    ends = same[edges[:, 0]] + same[edges[:, 1]]
    opposite = sparse.csr_array((np.ones(faces.size), (sides.ravel(), np.roll(faces, 1, axis=1).ravel())), ends.shape)
    between = _rows(np.where(on_rim, 1 / 2, 3 / 8), ends) + _rows(~on_rim / 8, opposite)
    along_rim = adjacency(edges[on_rim], count)
    inner = along_rim.sum(1) == 0
    graph, pull = along_rim + _rows(inner, adjacency(edges, count)), np.where(inner, 3 / 8, 1 / 4)
    relaxed = _rows(1 - pull, same) + _rows(pull / graph.sum(1), graph)
    smooth = sparse.vstack([relaxed, between]) @ (2 * same - relaxed)
    return Subdivision(sparse.vstack([same, ends / 2]).tocsr(), smooth.tocsr(), _quartered(faces, sides + count))


def subdivided_corners(values: Float[np.ndarray, "F 3 C"]) -> Float[np.ndarray, "G 3 C"]:
    """Values kept at each face's corners, such as UVs, in the order of `Subdivision.faces`."""
    return _quartered(values, (values + np.roll(values, -1, axis=1)) / 2)


def _quartered(corners: np.ndarray, middles: np.ndarray) -> np.ndarray:
    tips = np.stack([corners, middles, np.roll(middles, 1, axis=1)], 2)
    return np.concatenate([tips.reshape(-1, *corners.shape[1:]), middles])


def _rows(scales: np.ndarray, matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(scales.astype(float)) @ matrix
