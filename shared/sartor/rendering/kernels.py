"""The rasteriser's compiled CPU loops, each over the rows from `top` to `bottom`.

`screen` is float32 (V, 3): pixel x, pixel y and depth. Unsigned indices spare numba its test for negative ones.
"""

import numpy as np

from sartor.compiled import inlined, kernel

NEAR = 0.01  # metres
LANES = 8  # pixels of a row are tested this many at a time, which compiles to vector instructions
HALF, ONE = np.float32(0.5), np.float32(1)

Corners = tuple[np.uint32, np.uint32, np.uint32]
Triple = tuple[np.float32, np.float32, np.float32]


@inlined
def _corners(faces: np.ndarray, face: int) -> Corners:
    row = np.uint32(face)
    return np.uint32(faces[row, 0]), np.uint32(faces[row, 1]), np.uint32(faces[row, 2])


@inlined
def _column(values: np.ndarray, corners: Corners, column: int) -> Triple:
    return values[corners[0], column], values[corners[1], column], values[corners[2], column]


@inlined
def _from_centre(places: Triple, pixel: int) -> Triple:
    centre = np.float32(np.int32(pixel)) + HALF
    return places[0] - centre, places[1] - centre, places[2] - centre


@inlined
def _areas(x: Triple, y: Triple) -> Triple:
    """Twice the signed areas that the origin makes with each side. Neighbours get exact opposites, so no cracks."""
    return x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0], x[0] * y[1] - y[0] * x[1]


@inlined
def _inside(areas: Triple) -> np.bool_:
    a, b, c = areas
    return (((a >= 0) & (b >= 0) & (c >= 0)) | ((a <= 0) & (b <= 0) & (c <= 0))) & (a + b + c != 0)


@inlined
def _offsets(screen: np.ndarray, corners: Corners, x: int, y: int) -> tuple[Triple, Triple]:
    return _from_centre(_column(screen, corners, 0), x), _from_centre(_column(screen, corners, 1), y)


@inlined
def _weights(screen: np.ndarray, corners: Corners, x: int, y: int) -> tuple[Triple, np.float32]:
    """Perspective-correct barycentrics, and the reciprocal of their sum before it was made 1."""
    across, down = _offsets(screen, corners, x, y)
    areas, depths = _areas(across, down), _column(screen, corners, 2)
    a, b, c = areas[0] / depths[0], areas[1] / depths[1], areas[2] / depths[2]
    scale = ONE / (a + b + c)
    return (a * scale, b * scale, c * scale), scale


@kernel
def _boxes(screen: np.ndarray, faces: np.ndarray, width: int, top: int, bottom: int) -> np.ndarray:
    """Rows of a face and the left, top, right and bottom of the pixels that it may cover."""
    cells = np.zeros((len(screen), 5), np.int32)
    for vertex in range(len(screen)):
        x, y = screen[vertex, 0] - HALF, screen[vertex, 1] - HALF
        if screen[vertex, 2] > NEAR and np.isfinite(x + y):
            x, y = min(max(x, -ONE), np.float32(width)), min(max(y, -ONE), np.float32(bottom))
            cells[vertex, 0], cells[vertex, 1], cells[vertex, 4] = np.ceil(x), np.ceil(y), 1
            cells[vertex, 2], cells[vertex, 3] = np.floor(x), np.floor(y)
    boxes, count = np.empty((len(faces), 5), np.int32), np.uint32(0)
    for face in range(len(faces)):
        corners = _corners(faces, face)
        left, upper = max(min(_column(cells, corners, 0)), 0), max(min(_column(cells, corners, 1)), top)
        right, lower = min(max(_column(cells, corners, 2)) + 1, width), min(max(_column(cells, corners, 3)) + 1, bottom)
        boxes[count, 0], boxes[count, 1], boxes[count, 2] = face, left, upper
        boxes[count, 3], boxes[count, 4] = right, lower
        count += np.uint32((left < right) & (upper < lower) & (min(_column(cells, corners, 4)) > 0))
    return boxes[:count]


@kernel
def draw(screen: np.ndarray, faces: np.ndarray, nearest: np.ndarray, depth: np.ndarray, top: int, bottom: int) -> None:
    """Fills in the nearest face at each pixel's centre, or -1, and its depth."""
    width = nearest.shape[1]
    # The bits of the inverse depth, then the face's complement: the largest key wins with no branch.
    keys, boxes = np.zeros((bottom - top, width + LANES), np.int64), _boxes(screen, faces, width, top, bottom)
    for box in range(len(boxes)):
        corners, left, name = _corners(faces, boxes[box, 0]), boxes[box, 1], np.int64(np.uint32(~boxes[box, 0]))
        xs, ys, depths = _column(screen, corners, 0), _column(screen, corners, 1), _column(screen, corners, 2)
        first, second, third = ONE / depths[0], ONE / depths[1], ONE / depths[2]
        for y in range(boxes[box, 2], boxes[box, 4]):
            down, row = _from_centre(ys, y), np.uint64(y - top)
            for step in range((boxes[box, 3] - left + LANES - 1) & -LANES):
                a, b, c = areas = _areas(_from_centre(xs, left + step), down)
                key = np.int64(np.float32((a * first + b * second + c * third) / (a + b + c)).view(np.int32)) << 32
                column = np.uint64(left + step)
                keys[row, column] = max(keys[row, column], key | name if _inside(areas) else 0)
    for y in range(top, bottom):
        row_keys, row_faces, row_depths = keys[y - top], nearest[y], depth[y]
        for x in range(width):
            row_faces[x] = ~np.int32(row_keys[x])
            row_depths[x] = ONE / np.int32(row_keys[x] >> 32).view(np.float32)


@kernel
def listed(screen: np.ndarray, faces: np.ndarray, nearest: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The corners and the barycentrics at the `count` pixels that show a face."""
    vertices, weights, number = np.empty((count, 3), np.int32), np.empty((count, 3), np.float32), 0
    for y in range(nearest.shape[0]):
        for x in range(nearest.shape[1]):
            if nearest[y, x] >= 0:
                corners = _corners(faces, nearest[y, x])
                vertices[number, 0], vertices[number, 1], vertices[number, 2] = corners
                weights[number, 0], weights[number, 1], weights[number, 2] = _weights(screen, corners, x, y)[0]
                number += 1
    return vertices, weights


@kernel
def interpolate(
    values: np.ndarray,
    screen: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    image: np.ndarray,
    top: int,
    bottom: int,
) -> None:
    image[top:bottom].reshape(-1)[:] = 0
    for y in range(top, bottom):
        row_faces, row = nearest[y], image[y]
        for x in range(len(row_faces)):
            if row_faces[x] >= 0:
                corners = _corners(faces, row_faces[x])
                a, b, c = _weights(screen, corners, x, y)[0]
                for channel in range(values.shape[1]):
                    own = _column(values, corners, channel)
                    row[x, channel] = a * own[0] + b * own[1] + c * own[2]


@kernel
def interpolation_gradients(
    values: np.ndarray,
    screen: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    gradient: np.ndarray,
    top: int,
    bottom: int,
) -> tuple[np.ndarray, np.ndarray]:
    """On the values and on `screen`, from that on the image."""
    on_values, on_screen = np.zeros(values.shape, np.float32), np.zeros(screen.shape, np.float32)
    for y in range(top, bottom):
        row_faces, row = nearest[y], gradient[y]
        for x in range(len(row_faces)):
            if row_faces[x] < 0:
                continue
            i, j, k = corners = _corners(faces, row_faces[x])
            (a, b, c), scale = _weights(screen, corners, x, y)
            on_a = on_b = on_c = np.float32(0)
            for channel in range(values.shape[1]):
                pull, own = row[x, channel], _column(values, corners, channel)
                on_a, on_b, on_c = on_a + pull * own[0], on_b + pull * own[1], on_c + pull * own[2]
                on_values[i, channel] += a * pull
                on_values[j, channel] += b * pull
                on_values[k, channel] += c * pull
            mean, depths = a * on_a + b * on_b + c * on_c, _column(screen, corners, 2)
            on_a, on_b, on_c = (on_a - mean) / depths[0], (on_b - mean) / depths[1], (on_c - mean) / depths[2]
            on_areas, (across, down) = (on_a * scale, on_b * scale, on_c * scale), _offsets(screen, corners, x, y)
            on_x, on_y = _areas(down, on_areas), _areas(on_areas, across)
            _add(on_screen, i, (on_x[0], on_y[0], -a * on_a))
            _add(on_screen, j, (on_x[1], on_y[1], -b * on_b))
            _add(on_screen, k, (on_x[2], on_y[2], -c * on_c))
    return on_values, on_screen


@inlined
def _add(sums: np.ndarray, row: np.uint32, values: Triple) -> None:
    sums[row, 0] += values[0]
    sums[row, 1] += values[1]
    sums[row, 2] += values[2]


@kernel
def edge_gradients(
    screen: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    depth: np.ndarray,
    image: np.ndarray,
    gradient: np.ndarray,
    top: int,
    bottom: int,
) -> np.ndarray:
    """On `screen`, from moving the occluding edge between each pair of neighbouring pixels."""
    on_screen, (height, width, channels) = np.zeros(screen.shape, np.float32), image.shape
    for axis in range(2):
        for y in range(top, min(bottom, height - axis)):
            row, next_row = nearest[y], nearest[y + axis, 1 - axis :]
            for x in range(width - 1 + axis):
                if row[x] == next_row[x] or (min(row[x], next_row[x]) >= 0 and _touching(faces, row[x], next_row[x])):
                    continue
                rate, next_y, next_x = np.float32(0), y + axis, x + 1 - axis
                for c in range(channels):
                    mean = HALF * (gradient[y, x, c] + gradient[next_y, next_x, c])
                    rate += mean * (image[y, x, c] - image[next_y, next_x, c])
                if rate != 0:
                    _push_edge(screen, faces, nearest, depth, x, y, axis, rate, on_screen)
    return on_screen


@kernel
def label_cost(
    screen: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    top: int,
    bottom: int,
) -> tuple[float, np.ndarray]:
    """The sum of `costs` (label, y, x) over the labels that are drawn, and its gradient on `screen`."""
    total, on_screen, (height, width) = 0.0, np.zeros(screen.shape, np.float32), nearest.shape
    shown = np.zeros((min(bottom + 1, height) - top, width), np.uint8)
    for y in range(top, top + len(shown)):
        row_faces, row = nearest[y], shown[y - top]
        for x in range(width):
            if row_faces[x] >= 0:
                row[x] = labels[np.uint32(row_faces[x])]
                total += (y < bottom) * (costs[row[x], y, x] - costs[0, y, x])
    for axis in range(2):
        for y in range(top, min(bottom, height - axis)):
            row, next_row = shown[y - top], shown[y - top + axis, 1 - axis :]
            for x in range(width - 1 + axis):
                first, second, next_y, next_x = row[x], next_row[x], y + axis, x + 1 - axis
                if first != second:
                    rate = costs[first, y, x] - costs[second, y, x]
                    rate += costs[first, next_y, next_x] - costs[second, next_y, next_x]
                    _push_edge(screen, faces, nearest, depth, x, y, axis, HALF * rate, on_screen)
    return total, on_screen


@inlined
def _touching(faces: np.ndarray, first: int, second: int) -> np.bool_:
    (a, b, c), (d, e, f) = _corners(faces, first), _corners(faces, second)
    return (a == d) | (a == e) | (a == f) | (b == d) | (b == e) | (b == f) | (c == d) | (c == e) | (c == f)


@inlined
def _push_edge(
    screen: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    depth: np.ndarray,
    x: int,
    y: int,
    axis: int,
    rate: np.float32,
    on_screen: np.ndarray,
) -> None:
    """Gives the rate to whichever face is in front, of those at this pixel and at the next along the axis."""
    next_y, next_x = y + axis, x + 1 - axis
    first, second, first_in_front = nearest[y, x], nearest[next_y, next_x], depth[y, x] < depth[next_y, next_x]
    if first >= 0 and second >= 0:
        # Close layers on a slope defeat the depth test, but a face that goes on unseen is behind.
        across, down = _offsets(screen, _corners(faces, first), next_x, next_y)
        first_goes_on = _inside(_areas(across, down))
        across, down = _offsets(screen, _corners(faces, second), x, y)
        if first_goes_on != _inside(_areas(across, down)):
            first_in_front = not first_goes_on
    corners = _corners(faces, first if first_in_front else second)
    a, b, c = _weights(screen, corners, x if first_in_front else next_x, y if first_in_front else next_y)[0]
    on_screen[corners[0], axis] += rate * a
    on_screen[corners[1], axis] += rate * b
    on_screen[corners[2], axis] += rate * c


@kernel
def project(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`matrix` (3, 4) gives x and y times the depth, and the depth."""
    screen = np.empty((len(points), 3), np.float32)
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        depth = screen[point, 2] = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3]
        scale = 1 / max(depth, NEAR)
        for axis in range(2):
            along = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z + matrix[axis, 3]
            screen[point, axis] = along * scale
    return screen


@kernel
def projection_gradient(screen: np.ndarray, matrix: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    on_points = np.empty((len(screen), 3), np.float32)
    for point in range(len(screen)):
        scale = 1 / max(screen[point, 2], NEAR)
        on_x, on_y = gradient[point, 0] * scale, gradient[point, 1] * scale
        on_depth = gradient[point, 2] - (screen[point, 2] > NEAR) * (on_x * screen[point, 0] + on_y * screen[point, 1])
        for axis in range(3):
            on_points[point, axis] = on_x * matrix[0, axis] + on_y * matrix[1, axis] + on_depth * matrix[2, axis]
    return on_points
