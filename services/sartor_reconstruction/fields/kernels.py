"""The hash grid's compiled loops. Each takes one level at a time, so that its table stays in the cache."""

import numpy as np
from numba import njit

PRIMES = (1, 2654435761, 805459861)  # of Müller et al. 2022


@njit(cache=True, nogil=True, inline="always")
def _corner(points: np.ndarray, point: int, resolution: np.float32, corner: int, mask: int) -> tuple[int, np.float32]:
    """The table's row for one corner of the cell round a point, and its weight."""
    row, weight = 0, np.float32(1)
    for axis in range(3):
        place, far = points[point, axis] * resolution, corner >> axis & 1
        cell = np.floor(place)
        row ^= (int(cell) + far) * PRIMES[axis]
        weight *= place - cell if far else np.float32(1) - (place - cell)
    return row & mask, weight


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def gather(points: np.ndarray, tables: np.ndarray, resolutions: np.ndarray) -> np.ndarray:
    features = np.empty((len(tables), 2, len(points)), np.float32)
    for level in range(len(tables)):
        for point in range(len(points)):
            first = second = np.float32(0)
            for corner in range(8):
                row, weight = _corner(points, point, resolutions[level], corner, tables.shape[1] - 1)
                first += weight * tables[level, row, 0]
                second += weight * tables[level, row, 1]
            features[level, 0, point], features[level, 1, point] = first, second
    return features


@njit(cache=True, nogil=True)
def scatter(points: np.ndarray, gradient: np.ndarray, resolutions: np.ndarray, rows: int) -> np.ndarray:
    tables = np.zeros((len(resolutions), rows, 2), np.float32)
    for level in range(len(tables)):
        for point in range(len(points)):
            first, second = gradient[level, 0, point], gradient[level, 1, point]
            if first != 0 or second != 0:
                for corner in range(8):
                    row, weight = _corner(points, point, resolutions[level], corner, rows - 1)
                    tables[level, row, 0] += weight * first
                    tables[level, row, 1] += weight * second
    return tables
