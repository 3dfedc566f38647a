"""The fields' compiled loops. The hash grid's take one level at a time, so that its table stays in the cache."""

import numpy as np

from sartor.compiled import inlined, kernel, kernel_with

PRIMES = (1, 2654435761, 805459861)  # of Müller et al. 2022


@inlined
def _corner(points: np.ndarray, point: int, resolution: np.float32, corner: int, mask: int) -> tuple[int, np.float32]:
    """The table's row for one corner of the cell round a point, and its weight."""
    row, weight = 0, np.float32(1)
    for axis in range(3):
        place, far = points[point, axis] * resolution, corner >> axis & 1
        cell = np.floor(place)
        row ^= (int(cell) + far) * PRIMES[axis]
        weight *= place - cell if far else np.float32(1) - (place - cell)
    return row & mask, weight


@kernel_with(fastmath={"reassoc"})
def gather(
    points: np.ndarray, tables: np.ndarray, resolutions: np.ndarray, features: np.ndarray, start: int, end: int
) -> None:
    for level in range(start, end):
        for point in range(len(points)):
            first = second = np.float32(0)
            for corner in range(8):
                row, weight = _corner(points, point, resolutions[level], corner, tables.shape[1] - 1)
                first += weight * tables[level, row, 0]
                second += weight * tables[level, row, 1]
            features[level, 0, point], features[level, 1, point] = first, second


@kernel
def scatter(
    points: np.ndarray, tables: np.ndarray, resolutions: np.ndarray, gradient: np.ndarray, start: int, end: int
) -> None:
    for level in range(start, end):
        for point in range(len(points)):
            first, second = gradient[level, 0, point], gradient[level, 1, point]
            if first != 0 or second != 0:
                for corner in range(8):
                    row, weight = _corner(points, point, resolutions[level], corner, tables.shape[1] - 1)
                    tables[level, row, 0] += weight * first
                    tables[level, row, 1] += weight * second


@kernel_with(fastmath={"contract", "reassoc"})
def solve(
    starts: np.ndarray,
    rows: np.ndarray,
    lower: np.ndarray,
    pivots: np.ndarray,
    sources: np.ndarray,
    source_rows: np.ndarray,
    source_gains: np.ndarray,
    sums: np.ndarray,
    sum_rows: np.ndarray,
    sum_gains: np.ndarray,
) -> None:
    """Solves L D Lᵀ for three columns, gathered from `sources` and added to `sums`. L is by column, less its ones."""
    work = np.zeros((len(pivots), 3), np.float32)
    for column in range(len(pivots)):
        source, gain = source_rows[column], source_gains[column]
        x, y = work[column, 0] + gain * sources[source, 0], work[column, 1] + gain * sources[source, 1]
        z = work[column, 2] + gain * sources[source, 2]
        for slot in range(starts[column], starts[column + 1]):
            row, factor = rows[slot], lower[slot]
            work[row, 0] -= factor * x
            work[row, 1] -= factor * y
            work[row, 2] -= factor * z
        work[column, 0], work[column, 1], work[column, 2] = x / pivots[column], y / pivots[column], z / pivots[column]
    for column in range(len(pivots) - 1, -1, -1):
        x, y, z = work[column, 0], work[column, 1], work[column, 2]
        for slot in range(starts[column], starts[column + 1]):
            row, factor = rows[slot], lower[slot]
            x, y, z = x - factor * work[row, 0], y - factor * work[row, 1], z - factor * work[row, 2]
        work[column, 0], work[column, 1], work[column, 2] = x, y, z
        for channel in range(3):
            sums[sum_rows[column], channel] += sum_gains[column] * work[column, channel]
