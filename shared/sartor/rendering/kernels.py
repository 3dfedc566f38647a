"""The rasteriser's compiled CPU loops. `screen` is float32 (V, 3): pixel x, pixel y and depth."""

import numpy as np
from numba import njit

from sartor.rendering.camera import NEAR


@njit(cache=True, nogil=True, inline="always")
def _areas(screen: np.ndarray, i: int, j: int, k: int, x: float, y: float) -> tuple[float, float, float]:
    """Twice the signed areas that the point makes with each side. Neighbours get exact opposites, so no cracks."""
    ax, ay = np.float64(screen[i, 0]) - x, np.float64(screen[i, 1]) - y
    bx, by = np.float64(screen[j, 0]) - x, np.float64(screen[j, 1]) - y
    cx, cy = np.float64(screen[k, 0]) - x, np.float64(screen[k, 1]) - y
    return bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx


@njit(cache=True, nogil=True)
def _inside(a: float, b: float, c: float) -> bool:
    return (((a >= 0) & (b >= 0) & (c >= 0)) | ((a <= 0) & (b <= 0) & (c <= 0))) & (a + b + c != 0)


@njit(cache=True, nogil=True)
def _covers(screen: np.ndarray, face: np.ndarray, x: float, y: float) -> bool:
    return _inside(*_areas(screen, face[0], face[1], face[2], x, y))


@njit(cache=True, nogil=True, error_model="numpy")
def nearest_faces(
    screen: np.ndarray, faces: np.ndarray, width: int, height: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each pixel centre: the nearest face or -1, its perspective-correct barycentrics, and its depth."""
    nearest = np.full((height, width), -1, np.int64)
    barycentric = np.zeros((height, width, 3), np.float32)
    depth = np.full((height, width), np.inf, np.float32)
    for number in range(len(faces)):
        i, j, k = faces[number, 0], faces[number, 1], faces[number, 2]
        left = max(np.ceil(min(screen[i, 0], screen[j, 0], screen[k, 0]) - 0.5), 0.0)
        right = min(np.floor(max(screen[i, 0], screen[j, 0], screen[k, 0]) - 0.5), width - 1.0)
        top = max(np.ceil(min(screen[i, 1], screen[j, 1], screen[k, 1]) - 0.5), 0.0)
        bottom = min(np.floor(max(screen[i, 1], screen[j, 1], screen[k, 1]) - 0.5), height - 1.0)
        if not (left <= right and top <= bottom and min(screen[i, 2], screen[j, 2], screen[k, 2]) > NEAR):
            continue
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                a, b, c = _areas(screen, i, j, k, x + 0.5, y + 0.5)
                if not _inside(a, b, c):
                    continue
                area = a + b + c
                a, b, c = a / screen[i, 2], b / screen[j, 2], c / screen[k, 2]
                total = a + b + c
                if area / total < depth[y, x]:
                    nearest[y, x], depth[y, x] = number, area / total
                    barycentric[y, x, 0], barycentric[y, x, 1], barycentric[y, x, 2] = a / total, b / total, c / total
    return nearest, barycentric, depth


@njit(cache=True, nogil=True)
def edge_gradients(
    screen: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    barycentric: np.ndarray,
    depth: np.ndarray,
    image: np.ndarray,
    image_gradient: np.ndarray,
) -> np.ndarray:
    """The gradient on `screen` from moving the occluding edge between each pair of neighbouring pixels."""
    gradient = np.zeros_like(screen)
    height, width, channels = image.shape
    for axis in range(2):
        for y in range(height - axis):
            for x in range(width - 1 + axis):
                next_y, next_x = y + axis, x + 1 - axis
                first, second = nearest[y, x], nearest[next_y, next_x]
                if first == second:
                    continue
                rate = 0.0
                for c in range(channels):
                    mean = (image_gradient[y, x, c] + image_gradient[next_y, next_x, c]) / 2
                    rate += mean * (image[y, x, c] - image[next_y, next_x, c])
                if rate == 0:
                    continue
                first_in_front = depth[y, x] < depth[next_y, next_x]
                if first >= 0 and second >= 0:
                    if _touching(faces[first], faces[second]):
                        continue
                    # Close layers on a slope defeat the depth test, but a face that goes on unseen is behind.
                    first_goes_on = _covers(screen, faces[first], next_x + 0.5, next_y + 0.5)
                    second_goes_on = _covers(screen, faces[second], x + 0.5, y + 0.5)
                    if first_goes_on != second_goes_on:
                        first_in_front = second_goes_on
                row, column = (y, x) if first_in_front else (next_y, next_x)
                for corner in range(3):
                    gradient[faces[nearest[row, column], corner], axis] += rate * barycentric[row, column, corner]
    return gradient


@njit(cache=True, nogil=True, inline="always")
def _touching(first: np.ndarray, second: np.ndarray) -> bool:
    shared = False
    for corner in range(3):
        shared |= first[corner] == second[0] or first[corner] == second[1] or first[corner] == second[2]
    return shared
