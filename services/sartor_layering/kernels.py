"""Compiled loops over the points of a scan."""

import numpy as np

from sartor.compiled import kernel, kernel_with

# Steps of one cell across and up the surface, after the cell itself.
STENCIL = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y], np.float32)
RELIEF = 5  # numbers that describe one neighbour


@kernel
def cells(voxels: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each point's cell, each cell's mean row and voxel, and a grid of cell numbers that is -1 where empty."""
    grid = np.full((voxels[:, 0].max() + 2, voxels[:, 1].max() + 2, voxels[:, 2].max() + 2), -1, np.int32)
    for point in range(len(voxels)):
        grid[voxels[point, 0], voxels[point, 1], voxels[point, 2]] = 0
    flat, count = grid.ravel(), 0
    for voxel in range(len(flat)):  # in the grid's order, so that neighbours are near in memory
        if flat[voxel] == 0:
            flat[voxel], count = count, count + 1
    cell_of, places = np.empty(len(voxels), np.int64), np.empty((count, 3), np.int64)
    means, sizes = np.zeros((count, rows.shape[1]), np.float32), np.zeros(count, np.float32)
    for point in range(len(voxels)):
        cell = cell_of[point] = grid[voxels[point, 0], voxels[point, 1], voxels[point, 2]]
        sizes[cell] += 1
        for axis in range(3):
            places[cell, axis] = voxels[point, axis]
        for column in range(rows.shape[1]):
            means[cell, column] += (rows[point, column] - means[cell, column]) / sizes[cell]
    return cell_of, means, places, grid


@kernel_with(fastmath=True)
def stencils(rows: np.ndarray, places: np.ndarray, grid: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell and its eight neighbours on the surface, upright as pixels are, and how each neighbour differs.

    A row holds a position, a unit normal and a colour. A missing neighbour is the cell itself.
    """
    neighbours, relief = np.empty((len(rows), 9), np.int64), np.zeros((len(rows), 8, RELIEF), np.float32)
    near, seen = np.empty(27, np.int64), np.empty((27, 4), np.float32)
    for cell in range(len(rows)):
        nx, ny, nz = rows[cell, 3], rows[cell, 4], rows[cell, 5]
        level = np.sqrt(nx * nx + nz * nz)
        ax, az = (nz / level, -nx / level) if level > 1e-4 else (1.0, 0.0)
        ux, uy, uz = ny * az, nz * ax - nx * az, -ny * ax
        count = 0
        for i in range(places[cell, 0] - 1, places[cell, 0] + 2):
            for j in range(places[cell, 1] - 1, places[cell, 1] + 2):
                for k in range(places[cell, 2] - 1, places[cell, 2] + 2):
                    other = grid[i, j, k]
                    if other >= 0 and other != cell:
                        x = (rows[other, 0] - rows[cell, 0]) / size
                        y = (rows[other, 1] - rows[cell, 1]) / size
                        z = (rows[other, 2] - rows[cell, 2]) / size
                        height = x * nx + y * ny + z * nz
                        facing = rows[other, 3] * nx + rows[other, 4] * ny + rows[other, 5] * nz
                        seen[count, 0], seen[count, 1] = x * ax + z * az, x * ux + y * uy + z * uz
                        seen[count, 2], seen[count, 3] = height, 0.1 * height * height + 0.3 * (1 - facing)
                        near[count], count = other, count + 1
        neighbours[cell, 0] = cell
        for tap in range(8):
            best, least = -1, 1.0
            for one in range(count):
                cost = (seen[one, 0] - STENCIL[tap, 0]) ** 2 + (seen[one, 1] - STENCIL[tap, 1]) ** 2 + seen[one, 3]
                if cost < least:
                    best, least = one, cost
            other = neighbours[cell, tap + 1] = near[best] if best >= 0 else cell
            if best < 0:
                relief[cell, tap, 4] = 1
                continue
            relief[cell, tap, 0] = 3 * seen[best, 2]
            relief[cell, tap, 1] = 3 * (rows[other, 3] * ax + rows[other, 5] * az)
            relief[cell, tap, 2] = 3 * (rows[other, 3] * ux + rows[other, 4] * uy + rows[other, 5] * uz)
            for channel in range(6, 9):
                relief[cell, tap, 3] += abs(rows[other, channel] - rows[cell, channel])
    return neighbours, relief.reshape(len(rows), -1)


@kernel
def grouped(index: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the positions in order of their values, and where each value's run starts."""
    starts = np.zeros(count + 1, np.int64)
    for value in index:
        starts[value + 1] += 1
    starts = starts.cumsum()
    order, following = np.empty(len(index), np.int64), starts.copy()
    for position, value in enumerate(index):
        order[following[value]] = position
        following[value] += 1
    return order, starts[:-1]


@kernel_with(fastmath=True)
def farthest(points: np.ndarray, count: int) -> np.ndarray:
    """Points that are each as far as can be from those before."""
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    chosen, distances = np.zeros(count, np.int64), np.full(len(points), np.inf, np.float32)
    for number in range(1, count):
        a, b, c = points[chosen[number - 1]]
        for point in range(len(x)):
            distances[point] = min(distances[point], (x[point] - a) ** 2 + (y[point] - b) ** 2 + (z[point] - c) ** 2)
        chosen[number] = distances.argmax()
    return chosen


@kernel_with(fastmath=True)
def plane_normals(points: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Of the plane through each point's neighbours, with either sign."""
    normals, spread, mean = np.empty((len(neighbours), 3), np.float32), np.empty((3, 3)), np.empty(3)
    power = np.empty((3, 3))
    for point in range(len(neighbours)):
        spread.fill(0)
        mean.fill(0)
        for other in neighbours[point]:
            for i in range(3):
                mean[i] += points[other, i] / neighbours.shape[1]
        for other in neighbours[point]:
            for i in range(3):
                for j in range(3):
                    spread[i, j] += (points[other, i] - mean[i]) * (points[other, j] - mean[j])
        # The adjugate's leading eigenvector is the spread's last, and squaring brings it out.
        for i in range(3):
            for j in range(3):
                a, b, c, d = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
                power[i, j] = spread[a, c] * spread[b, d] - spread[a, d] * spread[b, c]
        for _ in range(4):
            spread, power = power, spread
            scale = 1 / max(spread[0, 0] + spread[1, 1] + spread[2, 2], 1e-100) ** 2
            for i in range(3):
                for j in range(3):
                    product = spread[i, 0] * spread[0, j] + spread[i, 1] * spread[1, j] + spread[i, 2] * spread[2, j]
                    power[i, j] = product * scale
        best = 0 if power[0, 0] > max(power[1, 1], power[2, 2]) else 1 if power[1, 1] > power[2, 2] else 2
        length = max(np.sqrt(power[best, 0] ** 2 + power[best, 1] ** 2 + power[best, 2] ** 2), 1e-100)
        for i in range(3):
            normals[point, i] = power[best, i] / length
    return normals


@kernel
def in_sight(seen: np.ndarray, side: int) -> np.ndarray:
    """Whether each point is about the nearest in its pixel. The rows are right, up and to the viewer, in pixels."""
    nearest, sighted = np.zeros((side, side), np.float32), np.empty(seen.shape[1], np.bool_)
    for point in range(len(sighted)):
        x, y = int(seen[0, point]), int(seen[1, point])
        nearest[x, y] = max(nearest[x, y], seen[2, point])
    for point in range(len(sighted)):
        sighted[point] = seen[2, point] > nearest[int(seen[0, point]), int(seen[1, point])] - 0.6
    return sighted
