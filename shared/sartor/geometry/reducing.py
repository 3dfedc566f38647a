"""Thins a mesh out by merging vertices into their neighbours, with no change to its topology or its rims."""

import numpy as np

from sartor.compiled import inlined, kernel
from sartor.geometry.mesh import Faces, Points, rim_edges, unique_edges, unit, vertex_normals

PASSES = 12
LEAST_COSINE = 0.5  # between a changed face and the surface's normal at its corners
LEAST_PLUMPNESS = 0.12  # twice a face's area over the square of its longest side: 0.87 if equilateral


def reduced(vertices: Points, faces: Faces, longest: float, tolerance: float) -> Faces:
    """Faces over fewer of the same vertices. No merge makes a side over `longest`, or strays past `tolerance`."""
    points = np.ascontiguousarray(vertices, np.float64)
    normals, movable = unit(vertex_normals(points, faces)), ~np.isin(np.arange(len(points)), rim_edges(faces))
    faces = np.array(faces, np.int64)
    for _ in range(PASSES):
        edges = unique_edges(faces)[0]
        lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
        order = np.argsort(lengths, kind="stable")
        corners = np.argsort(faces.ravel(), kind="stable")
        starts = np.searchsorted(faces.ravel()[corners], np.arange(len(points) + 1))
        short = edges[order[lengths[order] < 0.6 * longest]]
        _merge(points, normals, movable, faces, starts, corners // 3, short, longest, tolerance)
        faces = faces[faces[:, 0] >= 0]
    return faces


@kernel
def _merge(
    points: np.ndarray,
    normals: np.ndarray,
    movable: np.ndarray,
    faces: np.ndarray,
    starts: np.ndarray,
    fans: np.ndarray,
    edges: np.ndarray,
    longest: float,
    tolerance: float,
) -> None:
    """In place, each vertex at most once. The faces that vanish start with -1."""
    used, beside = np.zeros(len(points), np.bool_), np.full(len(points), -1)
    for number in range(len(edges)):
        a, b = edges[number, 0], edges[number, 1]
        if used[a] or used[b]:
            continue
        fan_a, fan_b = fans[starts[a] : starts[a + 1]], fans[starts[b] : starts[b + 1]]
        if _shared_neighbours(faces, fan_a, fan_b, beside, number) != 4:  # themselves and two more, or it would pinch
            continue
        into_b = _worst_face(points, normals, faces, fan_a, a, b, longest, tolerance) if movable[a] else -1.0
        into_a = _worst_face(points, normals, faces, fan_b, b, a, longest, tolerance) if movable[b] else -1.0
        if max(into_a, into_b) < 0:
            continue
        gone, kept, fan = (a, b, fan_a) if into_b > into_a else (b, a, fan_b)
        for face in fan:
            if faces[face, 0] >= 0:
                if kept in faces[face]:
                    faces[face] = -1
                for corner in range(3):
                    if faces[face, corner] == gone:
                        faces[face, corner] = kept
        used[a] = used[b] = True


@kernel
def _shared_neighbours(faces: np.ndarray, first: np.ndarray, second: np.ndarray, marks: np.ndarray, mark: int) -> int:
    shared = 0
    for face in first:
        for corner in range(3 * (faces[face, 0] >= 0)):
            marks[faces[face, corner]] = mark
    for face in second:
        for corner in range(3 * (faces[face, 0] >= 0)):
            shared += marks[faces[face, corner]] == mark
            marks[faces[face, corner]] = -1
    return shared


@kernel
def _worst_face(
    points: np.ndarray,
    normals: np.ndarray,
    faces: np.ndarray,
    fan: np.ndarray,
    gone: int,
    kept: int,
    longest: float,
    tolerance: float,
) -> float:
    """The plumpness of the thinnest face that the merge leaves, or -1 if it must not be made."""
    span = _between(points, gone, kept)
    tiny, worst, stray = _dot(span, span) < (3 * tolerance) ** 2, 1.0, 0.0  # a speck goes whatever it leaves
    for face in fan:
        if faces[face, 0] < 0 or kept in faces[face]:
            continue
        at = 0 if faces[face, 0] == gone else 1 if faces[face, 1] == gone else 2
        b, c = faces[face, (at + 1) % 3], faces[face, (at + 2) % 3]
        u, v, w = _between(points, kept, b), _between(points, kept, c), _between(points, b, c)
        cross = u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
        area, side = np.sqrt(_dot(cross, cross)) + 1e-20, max(_dot(u, u), _dot(v, v))
        facing = _dot(cross, (normals[gone, 0], normals[gone, 1], normals[gone, 2])) / area
        plumpness = facing * area / (max(side, _dot(w, w)) + 1e-20)
        if not tiny and (side > longest**2 or facing < LEAST_COSINE or plumpness < LEAST_PLUMPNESS):
            return -1.0
        worst, stray = min(worst, plumpness), max(stray, abs(_dot(cross, span)) / area)
    return (1 + worst) / 2 if tiny or stray < tolerance else -1.0


Vector = tuple[float, float, float]


@inlined
def _between(points: np.ndarray, start: int, end: int) -> Vector:
    return points[end, 0] - points[start, 0], points[end, 1] - points[start, 1], points[end, 2] - points[start, 2]


@inlined
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
