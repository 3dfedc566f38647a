"""Finds every place where line segments pass through a mesh, by a uniform grid."""

from dataclasses import dataclass

import numpy as np

from sartor.compiled import inlined, kernel
from sartor.geometry.mesh import Faces, Indices, Mask, Points, Scalars, face_normals

MOST_CELLS = 150  # along the mesh's longest side


@dataclass(frozen=True, eq=False)
class Hits:
    segment: Indices
    face: Indices
    share: Scalars  # of the way along the segment
    entering: Mask  # whether it meets the face's front


def segment_hits(starts: Points, ends: Points, vertices: Points, faces: Faces) -> Hits:
    low, extent = vertices.min(0), np.ptp(vertices, axis=0)
    cell = max(np.sqrt(np.linalg.norm(face_normals(vertices, faces), axis=1).mean()) * 1.5, extent.max() / MOST_CELLS)
    starts, ends, vertices = (np.ascontiguousarray((x - low) / cell, np.float64) for x in (starts, ends, vertices))
    size = (extent / cell).astype(np.int64) + 1
    segment, face, share, sign = np.array(_hits(starts, ends, vertices[faces], size)).reshape(-1, 4).T
    return Hits(segment.astype(np.int64), face.astype(np.int64), share, sign > 0)


@kernel
def _grid(corners: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faces whose boxes touch each cell, as compressed rows."""
    boxes = np.empty((len(corners), 2, 3), np.int64)
    for face in range(len(corners)):
        for axis in range(3):
            a, b, c = corners[face, 0, axis], corners[face, 1, axis], corners[face, 2, axis]
            boxes[face, 0, axis], boxes[face, 1, axis] = min(a, b, c), min(max(a, b, c) + 1, size[axis])
    starts, members = np.zeros(size.prod() + 1, np.int64), np.empty(0, np.int64)
    for filling in (False, True):
        for face in range(len(corners)):
            for x in range(boxes[face, 0, 0], boxes[face, 1, 0]):
                for y in range(boxes[face, 0, 1], boxes[face, 1, 1]):
                    for z in range(boxes[face, 0, 2], boxes[face, 1, 2]):
                        cell = (x * size[1] + y) * size[2] + z
                        starts[cell] += -1 if filling else 1
                        if filling:
                            members[starts[cell]] = face
        if not filling:
            starts = np.cumsum(starts)
            members = np.empty(starts[-1], np.int64)
    return starts, members


@kernel
def _hits(starts: np.ndarray, ends: np.ndarray, corners: np.ndarray, size: np.ndarray) -> list[float]:
    first, members = _grid(corners, size)
    tested, found, box = np.full(len(corners), -1), [0.0][:0], np.empty((2, 3), np.int64)
    for segment in range(len(starts)):
        origin = starts[segment, 0], starts[segment, 1], starts[segment, 2]
        along = ends[segment, 0] - origin[0], ends[segment, 1] - origin[1], ends[segment, 2] - origin[2]
        pieces = int(max(abs(along[0]), abs(along[1]), abs(along[2]))) + 1
        for piece in range(pieces):
            for axis in range(3):
                a, b = origin[axis] + along[axis] * piece / pieces, origin[axis] + along[axis] * (piece + 1) / pieces
                box[0, axis], box[1, axis] = max(min(a, b), 0), min(max(a, b) + 1, size[axis])
            for x in range(box[0, 0], box[1, 0]):
                for y in range(box[0, 1], box[1, 1]):
                    row = (x * size[1] + y) * size[2]
                    for slot in range(first[row + min(box[0, 2], size[2])], first[row + max(box[1, 2], 0)]):
                        face = members[slot]
                        if tested[face] != segment:
                            tested[face] = segment
                            share, sign = _crossing(origin, along, corners, face)
                            if sign:
                                found.extend((float(segment), float(face), share, sign))
    return found


Vector = tuple[float, float, float]


@inlined
def _volume(a: Vector, b: Vector, c: Vector) -> float:
    return a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0])


@inlined
def _crossing(origin: Vector, along: Vector, corners: np.ndarray, face: int) -> tuple[float, float]:
    """How far along the segment it meets the face, and 1 from the front, -1 from behind or 0 for a miss."""
    a = corners[face, 0, 0] - origin[0], corners[face, 0, 1] - origin[1], corners[face, 0, 2] - origin[2]
    b = corners[face, 1, 0] - origin[0], corners[face, 1, 1] - origin[1], corners[face, 1, 2] - origin[2]
    c = corners[face, 2, 0] - origin[0], corners[face, 2, 1] - origin[1], corners[face, 2, 2] - origin[2]
    u, v, w = _volume(along, b, c), _volume(along, c, a), _volume(along, a, b)
    if min(u, v, w) < 0 < max(u, v, w) or u + v + w == 0:
        return 0.0, 0.0
    share = _volume(a, b, c) / (u + v + w)
    return share, (0 <= share <= 1) * (1.0 if u + v + w < 0 else -1.0)
