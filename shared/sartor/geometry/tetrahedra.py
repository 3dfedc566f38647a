"""Marching tetrahedra, and tetrahedra that fill a stack of offset surfaces."""

from itertools import combinations

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.compiled import kernel
from sartor.geometry.mesh import Edges, Faces, Scalars

Tetrahedra = Int[np.ndarray, "_ 4"]  # the first three corners run anticlockwise, seen from the fourth

SIDES = np.array(list(combinations(range(4), 2)))


def _cases() -> Int[np.ndarray, "16 2 3"]:
    """For each pattern of corners outside, up to two triangles as numbers of SIDES, facing those corners."""
    middles, cases = np.vstack([np.zeros(3), np.eye(3)])[SIDES].mean(1), np.full((16, 2, 3), -1)
    for case in range(1, 15):
        outside = case >> np.arange(4) & 1
        cut = np.flatnonzero(outside[SIDES].sum(1) == 1)
        # Of four cut sides in this order, the first and the last are opposite.
        for number, triangle in enumerate([cut] if len(cut) == 3 else [cut[[0, 1, 3]], cut[[0, 2, 3]]]):
            normal = np.cross(*(middles[triangle[1:]] - middles[triangle[0]]))
            cases[case, number] = triangle if normal @ (outside[1:] - outside[0]) > 0 else triangle[::-1]
    return cases


CASES = _cases()


def march(tetrahedra: Tetrahedra, field: Scalars) -> tuple[Edges, Faces]:
    """The edges that the zero level crosses, each from inside to outside, and faces over one vertex on each."""
    return _march(tetrahedra, field > 0, CASES, SIDES)


def at_crossings(
    values: Float[Tensor, "N C"], field: Float[Tensor, " N"], edges: Int[Tensor, "V 2"], least_drop: float = 0.0
) -> Float[Tensor, "V C"]:
    """The values where the field is zero on each edge. `least_drop` bounds the gradient where the field is flat."""
    start, end = field.index_select(0, edges[:, 0]), field.index_select(0, edges[:, 1])
    share = start / (start - end)
    if least_drop:
        calm = ((start - end).detach().abs() / least_drop).clamp(max=1)
        share = torch.lerp(share.detach(), share, calm)
    return torch.lerp(values.index_select(0, edges[:, 0]), values.index_select(0, edges[:, 1]), share[:, None])


def stacked_prisms(faces: Faces, count: int, levels: int) -> Tetrahedra:
    """Between copies of a mesh of `count` vertices, each outside the last. Vertex v of copy n is n * count + v."""
    a, b, c = np.sort(faces, axis=1).T  # neighbours then split the wall that they share in the same way
    prisms = np.stack(
        [np.c_[a, b, c, c + count], np.c_[a, b, c + count, b + count], np.c_[a, b + count, c + count, a + count]], 1
    )
    mirrored = (faces < np.roll(faces, -1, axis=1)).sum(1) == 1
    prisms[mirrored] = prisms[mirrored][..., [1, 0, 2, 3]]
    return (prisms.reshape(-1, 4) + count * np.arange(levels - 1)[:, None, None]).reshape(-1, 4).astype(np.int32)


@kernel
def _march(
    tetrahedra: np.ndarray, outside: np.ndarray, cases: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    patterns, most = np.zeros(len(tetrahedra), np.uint8), 0
    for number in range(len(tetrahedra)):
        for corner in range(4):
            patterns[number] |= outside[tetrahedra[number, corner]] << corner
        most += 0 < patterns[number] < 15
    faces, edges = np.empty((2 * most, 3), np.int64), np.empty((4 * most, 2), np.int64)
    # Each inside node heads a chain of the crossed edges that start at it.
    first, following = np.full(len(outside), -1, np.int32), np.empty(4 * most, np.int32)
    face_count = edge_count = 0
    for number in range(len(tetrahedra)):
        for triangle in range(2):
            if cases[patterns[number], triangle, 0] < 0:
                break
            for corner in range(3):
                side = cases[patterns[number], triangle, corner]
                start, end = tetrahedra[number, sides[side, 0]], tetrahedra[number, sides[side, 1]]
                if outside[start]:
                    start, end = end, start
                edge = first[start]
                while edge >= 0 and edges[edge, 1] != end:
                    edge = following[edge]
                if edge < 0:
                    edge, edge_count = edge_count, edge_count + 1
                    edges[edge, 0], edges[edge, 1], following[edge], first[start] = start, end, first[start], edge
                faces[face_count, corner] = edge
            face_count += 1
    return edges[:edge_count], faces[:face_count]
