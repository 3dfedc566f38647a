"""The hash grid's kernels for CUDA, in Triton."""

import triton
import triton.language as tl
from torch import Tensor

from sartor_reconstruction.fields import kernels

POINTS = 256  # to a program
PRIME_Y, PRIME_Z = (tl.constexpr(prime) for prime in kernels.PRIMES[1:])


@triton.jit
def _along(points, point, count, resolution, axis: tl.constexpr, far: tl.constexpr):
    place = tl.load(points + 3 * point + axis, point < count, 0.0) * resolution
    cell = tl.floor(place)
    return cell.to(tl.int64) + far, (1 - far) + (2 * far - 1) * (place - cell)


@triton.jit
def _encode(points, tables, resolutions, features, count, rows, SCATTER: tl.constexpr, POINTS: tl.constexpr):
    level, point = tl.program_id(1), tl.program_id(0) * POINTS + tl.arange(0, POINTS)
    resolution, pair, within = tl.load(resolutions + level), tl.arange(0, 2)[:, None], (point < count)[None, :]
    own = features + (2 * level + pair) * count + point[None, :]
    values = tl.load(own, within, 0.0) if SCATTER else tl.zeros((2, POINTS), tl.float32)
    for corner in tl.static_range(8):
        x, across = _along(points, point, count, resolution, 0, corner & 1)
        y, up = _along(points, point, count, resolution, 1, corner >> 1 & 1)
        z, deep = _along(points, point, count, resolution, 2, corner >> 2)
        row = level * rows + ((x ^ y * PRIME_Y ^ z * PRIME_Z) & (rows - 1))
        entries, weight = tables + 2 * row[None, :] + pair, (across * up * deep)[None, :]
        if SCATTER:
            tl.atomic_add(entries, weight * values, within, sem="relaxed")
        else:
            values += weight * tl.load(entries)
    if not SCATTER:
        tl.store(own, values, within)


def run(points: Tensor, tables: Tensor, resolutions: Tensor, features: Tensor, *, scatter: bool) -> None:
    """Fills the features from the tables, or adds them to the tables."""
    grid = triton.cdiv(len(points), POINTS), len(tables)
    _encode[grid](points, tables, resolutions, features, len(points), tables.shape[1], scatter, POINTS)
