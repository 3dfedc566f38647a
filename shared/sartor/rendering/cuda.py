"""The rasteriser's CUDA back end, in Triton. No call waits for the device."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sartor.rendering import kernels

NEAR = tl.constexpr(kernels.NEAR)
FACES, PIXELS_A_FACE, PIXELS = 32, 32, 256  # to a program
# A fused multiply-add would round the two sides of an edge differently, and leave cracks.
EXACT = {"enable_fp_fusion": False}


@triton.jit
def _corners(faces, face, mask):
    row = faces + 3 * face
    return tl.load(row, mask, 0), tl.load(row + 1, mask, 0), tl.load(row + 2, mask, 0)


@triton.jit
def _column(rows, i, j, k, width):
    return tl.load(rows + width * i), tl.load(rows + width * j), tl.load(rows + width * k)


@triton.jit
def _areas(x0, x1, x2, y0, y1, y2):
    return x1 * y2 - y1 * x2, x2 * y0 - y2 * x0, x0 * y1 - y0 * x1


@triton.jit
def _offsets(screen, i, j, k, pixel):
    a, b, c = _column(screen, i, j, k, 3)
    return a - (pixel + 0.5), b - (pixel + 0.5), c - (pixel + 0.5)


@triton.jit
def _weights(screen, i, j, k, x, y):
    """Whether the face covers the pixel, its barycentrics, their sum before it was made 1, and the inverse depth."""
    x0, x1, x2 = _offsets(screen, i, j, k, x)
    y0, y1, y2 = _offsets(screen + 1, i, j, k, y)
    z0, z1, z2 = _column(screen + 2, i, j, k, 3)
    a, b, c = _areas(x0, x1, x2, y0, y1, y2)
    area = a + b + c
    inside = (((a >= 0) & (b >= 0) & (c >= 0)) | ((a <= 0) & (b <= 0) & (c <= 0))) & (area != 0)
    total = a / z0 + b / z1 + c / z2
    return inside, a / z0 / total, b / z1 / total, c / z2 / total, total, total / area


@triton.jit
def _span(screen, i, j, k, size):
    """The first pixel that a face may cover along an axis, and how many."""
    a, b, c = _column(screen, i, j, k, 3)
    low = tl.ceil(tl.minimum(tl.maximum(tl.minimum(tl.minimum(a, b), c) - 0.5, 0.0), size))
    high = tl.floor(tl.maximum(tl.minimum(tl.maximum(tl.maximum(a, b), c) + 0.5, size), 0.0))
    finite = tl.abs(a + b + c) < 1e30
    return tl.where(finite, low, 0.0).to(tl.int32), tl.where(finite & (high > low), high - low, 0.0).to(tl.int32)


@triton.jit
def _draw(screen, faces, keys, count, width, height, FACES: tl.constexpr, PIXELS: tl.constexpr):
    face = (tl.program_id(0) * FACES + tl.arange(0, FACES))[:, None]
    i, j, k = _corners(faces, face, face < count)
    left, across = _span(screen, i, j, k, width)
    top, down = _span(screen + 1, i, j, k, height)
    z0, z1, z2 = _column(screen + 2, i, j, k, 3)
    pixels = tl.where((face < count) & (z0 > NEAR) & (z1 > NEAR) & (z2 > NEAR), across * down, 0)
    name, most, start = 0xFFFFFFFF - face.to(tl.int64), tl.max(pixels), 0
    while start < most:
        place = start + tl.arange(0, PIXELS)[None, :]
        x, y = left + place % tl.maximum(across, 1), top + place // tl.maximum(across, 1)
        inside, _, _, _, _, closeness = _weights(screen, i, j, k, x, y)
        key = closeness.to(tl.int32, bitcast=True).to(tl.int64) << 32 | name
        tl.atomic_max(keys + y * width + x, key, inside & (place < pixels), sem="relaxed")
        start += PIXELS


@triton.jit
def _pixels(nearest, width, height, PIXELS: tl.constexpr):
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    return pixel, pixel % width, pixel // width, tl.load(nearest + pixel, pixel < width * height, -1)


@triton.jit
def _add(sums, i, j, k, width, a, b, c, mask):
    tl.atomic_add(sums + width * i, a, mask, sem="relaxed")
    tl.atomic_add(sums + width * j, b, mask, sem="relaxed")
    tl.atomic_add(sums + width * k, c, mask, sem="relaxed")


@triton.jit
def _interpolate(values, screen, faces, nearest, image, width, height, CHANNELS: tl.constexpr, PIXELS: tl.constexpr):
    pixel, x, y, face = _pixels(nearest, width, height, PIXELS)
    i, j, k = _corners(faces, face, face >= 0)
    _, a, b, c, _, _ = _weights(screen, i, j, k, x, y)
    for channel in tl.static_range(CHANNELS):
        first, second, third = _column(values + channel, i, j, k, CHANNELS)
        tl.store(image + pixel * CHANNELS + channel, a * first + b * second + c * third, face >= 0)


@triton.jit
def _interpolation_gradients(
    values, screen, faces, nearest, gradient, on_values, on_screen, width, height,
    CHANNELS: tl.constexpr, PIXELS: tl.constexpr,
):  # fmt: skip
    pixel, x, y, face = _pixels(nearest, width, height, PIXELS)
    i, j, k = _corners(faces, face, face >= 0)
    _, a, b, c, total, _ = _weights(screen, i, j, k, x, y)
    on_a, on_b, on_c = tl.zeros_like(a), tl.zeros_like(a), tl.zeros_like(a)
    for channel in tl.static_range(CHANNELS):
        pull = tl.load(gradient + pixel * CHANNELS + channel, face >= 0, 0.0)
        first, second, third = _column(values + channel, i, j, k, CHANNELS)
        on_a, on_b, on_c = on_a + pull * first, on_b + pull * second, on_c + pull * third
        _add(on_values + channel, i, j, k, CHANNELS, a * pull, b * pull, c * pull, face >= 0)
    mean = a * on_a + b * on_b + c * on_c
    x0, x1, x2 = _offsets(screen, i, j, k, x)
    y0, y1, y2 = _offsets(screen + 1, i, j, k, y)
    z0, z1, z2 = _column(screen + 2, i, j, k, 3)
    on_a, on_b, on_c = (on_a - mean) / z0, (on_b - mean) / z1, (on_c - mean) / z2
    _add(on_screen + 2, i, j, k, 3, -a * on_a, -b * on_b, -c * on_c, face >= 0)
    a, b, c = _areas(y0, y1, y2, on_a / total, on_b / total, on_c / total)
    _add(on_screen, i, j, k, 3, a, b, c, face >= 0)
    a, b, c = _areas(on_a / total, on_b / total, on_c / total, x0, x1, x2)
    _add(on_screen + 1, i, j, k, 3, a, b, c, face >= 0)


@triton.jit
def _neighbours(nearest, x, y, face, width, height):
    """The next pixel along the grid's second axis, its face, and whether an edge may lie between."""
    axis = tl.program_id(1)
    next_x, next_y = x + 1 - axis, y + axis
    within = (next_x < width) & (next_y < height)
    other = tl.load(nearest + next_y * width + next_x, within, -1)
    return next_x, next_y, other, within & (other != face)


@triton.jit
def _push_edge(screen, faces, depth, on_screen, width, x, y, face, next_x, next_y, other, rate, edge):
    i, j, k = _corners(faces, face, edge & (face >= 0))
    p, q, r = _corners(faces, other, edge & (other >= 0))
    both = (face >= 0) & (other >= 0)
    touching = (i == p) | (i == q) | (i == r) | (j == p) | (j == q) | (j == r) | (k == p) | (k == q) | (k == r)
    goes_on, _, _, _, _, _ = _weights(screen, i, j, k, next_x, next_y)
    other_goes_on, _, _, _, _, _ = _weights(screen, p, q, r, x, y)
    in_front = tl.load(depth + y * width + x, edge, 0.0) < tl.load(depth + next_y * width + next_x, edge, 0.0)
    in_front = tl.where(both & (goes_on != other_goes_on), other_goes_on, in_front)
    i, j, k = tl.where(in_front, i, p), tl.where(in_front, j, q), tl.where(in_front, k, r)
    _, a, b, c, _, _ = _weights(screen, i, j, k, tl.where(in_front, x, next_x), tl.where(in_front, y, next_y))
    _add(on_screen + tl.program_id(1), i, j, k, 3, rate * a, rate * b, rate * c, edge & ~(both & touching))


@triton.jit
def _edge_gradients(
    screen, faces, nearest, depth, image, gradient, on_screen, width, height,
    CHANNELS: tl.constexpr, PIXELS: tl.constexpr,
):  # fmt: skip
    pixel, x, y, face = _pixels(nearest, width, height, PIXELS)
    next_x, next_y, other, edge = _neighbours(nearest, x, y, face, width, height)
    rate = tl.zeros((PIXELS,), tl.float32)
    for channel in tl.static_range(CHANNELS):
        here, there = pixel * CHANNELS + channel, (next_y * width + next_x) * CHANNELS + channel
        mean = 0.5 * (tl.load(gradient + here, edge, 0.0) + tl.load(gradient + there, edge, 0.0))
        rate += mean * (tl.load(image + here, edge, 0.0) - tl.load(image + there, edge, 0.0))
    _push_edge(screen, faces, depth, on_screen, width, x, y, face, next_x, next_y, other, rate, edge)


@triton.jit
def _label_cost(screen, faces, nearest, depth, labels, costs, total, on_screen, width, height, PIXELS: tl.constexpr):
    pixel, x, y, face = _pixels(nearest, width, height, PIXELS)
    next_x, next_y, other, edge = _neighbours(nearest, x, y, face, width, height)
    first = tl.load(labels + face, face >= 0, 0) * width * height
    second = tl.load(labels + other, other >= 0, 0) * width * height
    cost = tl.load(costs + first + pixel, y < height, 0.0)
    tl.atomic_add(total, 0.5 * tl.sum(cost), sem="relaxed")  # both axes add it
    edge, there = edge & (first != second), next_y * width + next_x
    rate = cost - tl.load(costs + second + pixel, edge, 0.0)
    rate += tl.load(costs + first + there, edge, 0.0) - tl.load(costs + second + there, edge, 0.0)
    _push_edge(screen, faces, depth, on_screen, width, x, y, face, next_x, next_y, other, 0.5 * rate, edge)


def nearest(screen: Tensor, faces: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
    keys = screen.new_zeros(height, width, dtype=torch.int64)  # as on the CPU
    if len(faces):
        launch = _draw[triton.cdiv(len(faces), FACES),]
        launch(*_plain(screen, faces), keys, len(faces), width, height, FACES, PIXELS_A_FACE, **EXACT)
    name, closeness = keys.view(torch.int32).view(height, width, 2).unbind(2)
    return ~name, 1 / closeness.view(torch.float32)


def interpolated(values: Tensor, screen: Tensor, faces: Tensor, face: Tensor) -> Tensor:
    image = values.new_zeros(*face.shape, values.shape[1])
    _over_pixels(_interpolate, face, 1, (values, screen, faces, face, image), values.shape[1])
    return image


def interpolation_gradients(
    values: Tensor, screen: Tensor, faces: Tensor, face: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    sums = values.new_zeros(values.shape), screen.new_zeros(screen.shape)
    _over_pixels(_interpolation_gradients, face, 1, (values, screen, faces, face, gradient, *sums), values.shape[1])
    return sums


def edge_gradients(
    screen: Tensor, faces: Tensor, face: Tensor, depth: Tensor, image: Tensor, gradient: Tensor
) -> Tensor:
    on_screen = screen.new_zeros(screen.shape)
    _over_pixels(_edge_gradients, face, 2, (screen, faces, face, depth, image, gradient, on_screen), image.shape[2])
    return on_screen


def label_cost(
    screen: Tensor, faces: Tensor, face: Tensor, depth: Tensor, labels: Tensor, costs: Tensor
) -> tuple[Tensor, Tensor]:
    sums = screen.new_zeros(()), screen.new_zeros(screen.shape)
    _over_pixels(_label_cost, face, 2, (screen, faces, face, depth, labels, costs, *sums))
    return sums


def _over_pixels(kernel: triton.JITFunction, face: Tensor, axes: int, tensors: tuple[Tensor, ...], *sizes: int) -> None:
    kernel[triton.cdiv(face.numel(), PIXELS), axes](*_plain(*tensors), *face.shape[::-1], *sizes, PIXELS, **EXACT)


def _plain(*tensors: Tensor) -> list[Tensor]:
    return [tensor.detach().contiguous() for tensor in tensors]
