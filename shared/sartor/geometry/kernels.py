"""Compiled loops for the mesh measures that are taken at every step."""

import numpy as np

from sartor.compiled import kernel


@kernel
def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.empty((len(faces), 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            forward = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            normals[face, axis] = forward - (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
    return normals


@kernel
def sum_at_corners(values: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]))
    for face in range(len(faces)):
        for corner in range(3):
            for channel in range(values.shape[1]):
                sums[faces[face, corner], channel] += values[face, channel]
    return sums


@kernel
def unique_edges(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """By the lower vertex, each of which heads a chain of the edges that start at it."""
    first, following = np.full(count, -1, np.int32), np.empty(faces.size, np.int32)
    edges, sides, found = np.empty((faces.size, 2), np.int64), np.empty_like(faces), 0
    for face in range(len(faces)):
        for corner in range(3):
            a, b = faces[face, corner], faces[face, corner + 1 if corner < 2 else 0]
            low, high = min(a, b), max(a, b)
            edge = first[low]
            while edge >= 0 and edges[edge, 1] != high:
                edge = following[edge]
            if edge < 0:
                edge, found = found, found + 1
                edges[edge, 0], edges[edge, 1], following[edge], first[low] = low, high, first[low], edge
            sides[face, corner] = edge
    return edges[:found], sides


@kernel
def row_sums(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values), values.dtype)
    for row in range(len(values)):
        for column in columns:
            sums[row] += values[row, column]
    return sums


@kernel
def smooth(values: np.ndarray, edges: np.ndarray, steps: int, rate: np.ndarray) -> None:
    """In place, moves each row towards the mean of its neighbours' by its `rate`."""
    degree, pull = np.bincount(edges.ravel(), minlength=len(values)), np.zeros_like(values)
    for _ in range(steps):
        for edge in range(len(edges)):
            a, b = edges[edge, 0], edges[edge, 1]
            for channel in range(values.shape[1]):
                difference = values[b, channel] - values[a, channel]
                pull[a, channel] += difference
                pull[b, channel] -= difference
        for vertex in range(len(values)):
            share = rate[vertex] / max(degree[vertex], 1)
            for channel in range(values.shape[1]):
                values[vertex, channel] += share * pull[vertex, channel]
                pull[vertex, channel] = 0
