"""Compiled loops for the mesh measures that are taken at every step."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.empty((len(faces), 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            forward = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            normals[face, axis] = forward - (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
    return normals


@njit(cache=True, nogil=True)
def sum_at_corners(values: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]))
    for face in range(len(faces)):
        for corner in range(3):
            for channel in range(values.shape[1]):
                sums[faces[face, corner], channel] += values[face, channel]
    return sums


@njit(cache=True, nogil=True)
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
