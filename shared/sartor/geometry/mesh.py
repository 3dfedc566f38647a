"""Connectivity and local measures of a triangle mesh. Faces wind anticlockwise seen from outside."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import SuperLU, splu

from sartor.geometry import kernels

Points = Float[np.ndarray, "_ 3"]
Faces = Int[np.ndarray, "_ 3"]
Edges = Int[np.ndarray, "_ 2"]
Scalars = Float[np.ndarray, "_"]
Mask = Bool[np.ndarray, "_"]
Indices = Int[np.ndarray, "_"]


def unit(vectors: Float[np.ndarray, "*N D"]) -> Float[np.ndarray, "*N D"]:
    return vectors / np.maximum(np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None], 1e-12)


def ramp(values: Float[np.ndarray, "*N"], zero_at: float, one_at: float) -> Float[np.ndarray, "*N"]:
    """A smooth step, rising or falling."""
    share = np.minimum(np.maximum((values - zero_at) / (one_at - zero_at), 0), 1)
    return share * share * (3 - 2 * share)


def half_edges(faces: Faces) -> Edges:
    """Row 3f + k runs from corner k of face f to the next corner."""
    return np.stack([faces, np.roll(faces, -1, axis=1)], -1).reshape(-1, 2)


def unique_edges(faces: Faces) -> tuple[Edges, Int[np.ndarray, "F 3"]]:
    """Each edge once, and which of them follows each face's corners."""
    return kernels.unique_edges(np.ascontiguousarray(faces, np.int64), int(faces.max(initial=0)) + 1)


def edges_within(faces: Faces, part: Mask) -> Edges:
    return unique_edges(faces[part[faces].all(1)])[0]


def open_sides(faces: Faces) -> Bool[np.ndarray, "F 3"]:
    """Whether the edge after each corner lies on an opening."""
    sides = unique_edges(faces)[1]
    return np.bincount(sides.ravel())[sides] == 1


def rim_edges(faces: Faces) -> Edges:
    return half_edges(faces)[open_sides(faces).ravel()]


def adjacency(edges: Edges, count: int, weights: Scalars | None = None) -> sparse.csr_array:
    one_way = sparse.csr_array((np.ones(len(edges)) if weights is None else weights, edges.T), shape=(count, count))
    return one_way + one_way.T


def laplacian(edges: Edges, count: int, weights: Scalars | None = None) -> sparse.csr_array:
    """xᵀLx is the weighted sum of squared differences along the edges."""
    graph = adjacency(edges, count, weights)
    return sparse.diags_array(graph.sum(1)).tocsr() - graph


def components(edges: Edges, count: int) -> Indices:
    return connected_components(adjacency(edges, count), directed=False)[1]


def face_normals(vertices: Points, faces: Faces) -> Points:
    """Normals as long as twice the face's area."""
    return kernels.face_normals(np.ascontiguousarray(vertices, np.float64), np.ascontiguousarray(faces, np.int64))


def sum_at_vertices(values: Float[np.ndarray, "F C"], faces: Faces, count: int) -> Float[np.ndarray, "V C"]:
    return kernels.sum_at_corners(
        np.ascontiguousarray(values, np.float64), np.ascontiguousarray(faces, np.int64), count
    )


def vertex_normals(vertices: Points, faces: Faces) -> Points:
    return unit(sum_at_vertices(face_normals(vertices, faces), faces, len(vertices)))


def vertex_areas(vertices: Points, faces: Faces) -> Scalars:
    thirds = np.linalg.norm(face_normals(vertices, faces), axis=1, keepdims=True) / 6
    return sum_at_vertices(thirds, faces, len(vertices))[:, 0]


def averaging(edges: Edges, count: int) -> sparse.csr_array:
    """The matrix that takes each vertex to its neighbours' mean."""
    graph = adjacency(edges, count)
    degree = graph.sum(1)
    return sparse.diags_array(1 / np.maximum(degree, 1)) @ graph + sparse.diags_array(1.0 * (degree == 0))


def smoothed(
    values: Float[np.ndarray, "V *C"], edges: Edges, steps: int, strength: Scalars | float = 1.0
) -> Float[np.ndarray, "V *C"]:
    """Moves each value halfway to its neighbours' mean, `steps` times, where `strength` is 1."""
    flat = np.array(values.reshape(len(values), -1), np.float64, order="C")
    kernels.smooth(flat, np.ascontiguousarray(edges, np.int64), steps, 0.5 * strength * np.ones(len(values)))
    return flat.reshape(values.shape)


def diffusion(vertices: Points, faces: Faces, length: Scalars | float) -> tuple[sparse.csc_array, Scalars]:
    """M + length² L, and the vertex areas M: solving for M x blurs x over `length` at any mesh density."""
    edges, areas = unique_edges(faces)[0], vertex_areas(vertices, faces) + 1e-9
    squared = np.broadcast_to(length, len(vertices))[edges].prod(1)
    weights = squared / np.sqrt(3)  # the cotangent weight of equilateral triangles
    return (sparse.diags_array(areas) + laplacian(edges, len(vertices), weights)).tocsc(), areas


def factorised(system: sparse.csc_array) -> SuperLU:
    """Of a symmetric positive definite matrix, so U is a diagonal times the transpose of L."""
    return splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, panel_size=4, options={"SymmetricMode": True})


def blurred(
    values: Float[np.ndarray, "V C"], vertices: Points, faces: Faces, length: float
) -> Float[np.ndarray, "V C"]:
    system, areas = diffusion(vertices, faces, length)
    return factorised(system).solve(areas[:, None] * values)


def rim_loops(faces: Faces) -> list[Indices]:
    """The vertices round each opening, in the direction of their faces' edges."""
    following = dict(rim_edges(faces).tolist())
    loops = []
    while following:
        loop = [next(iter(following))]
        while (vertex := following.pop(loop[-1])) in following:
            loop.append(vertex)
        loops.append(np.array(loop))
    return loops


def faces_past(rim: Indices, edges: Edges, first: int, rings: int) -> Faces:
    """Carries rim edges, as pairs of places in `rim`, on through copies of it that are numbered from `first`."""
    numbers = np.vstack([rim, first + np.arange(rings * len(rim)).reshape(rings, -1)])[:, edges]
    (a, b), (c, d) = numbers[:-1].reshape(-1, 2).T, numbers[1:].reshape(-1, 2).T
    return np.vstack([np.c_[b, a, c], np.c_[b, c, d]])


def compacted(faces: Faces) -> tuple[Indices, Faces]:
    """The vertices that the faces use, and the faces numbered by them."""
    used = np.bincount(faces.ravel()) > 0
    return np.flatnonzero(used), (used.cumsum() - 1)[faces]
