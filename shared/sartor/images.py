"""The few picture operations that the optimisation core needs, which must run without OpenCV."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch.nn import functional

from sartor.compiled import kernel

SIDE_STEP, CORNER_STEP = 0.955, 1.3693  # Borgefors 1986: the pair that is nearest to Euclidean distance


def picked(image: Shaped[np.ndarray, "H W *C"], size: tuple[int, int]) -> Shaped[np.ndarray, "h w *C"]:
    """At another width and height, from the nearest pixels."""
    rows, columns = (
        ((np.arange(n) + 0.5) * old / n).astype(int) for n, old in zip(size[::-1], image.shape, strict=False)
    )
    return image.take(rows, 0).take(columns, 1)


def resized(
    image: Float[np.ndarray, "H W C"], size: tuple[int, int], mode: str = "bilinear"
) -> Float[np.ndarray, "h w C"]:
    channels = torch.from_numpy(image).float().permute(2, 0, 1)[None]
    return functional.interpolate(channels, size[::-1], mode=mode)[0].permute(1, 2, 0).numpy()


def sample(
    image: Float[np.ndarray, "H W C"], pixels: Float[np.ndarray, "N 2"], mode: str = "bilinear"
) -> Float[np.ndarray, "N C"]:
    """At pixel positions x, y."""
    grid = torch.from_numpy(pixels.astype(np.float32) * (2 / np.array(image.shape[1::-1], np.float32)) - 1)[None, None]
    channels = torch.from_numpy(image).float().permute(2, 0, 1)[None]
    return functional.grid_sample(channels, grid, mode, "border", align_corners=False)[0, :, 0].T.numpy()


def spread(image: Shaped[np.ndarray, "H W *C"], known: Bool[np.ndarray, "H W"]) -> Shaped[np.ndarray, "H W *C"]:
    """Gives every other pixel the nearest known one's value."""
    return image.reshape(-1, *image.shape[2:]).take(nearest_known(known)[1], axis=0)


def nearest_known(known: Bool[np.ndarray, "H W"]) -> tuple[Float[np.ndarray, "H W"], Int[np.ndarray, "H W"]]:
    """The distance to the nearest such pixel, and its flat index. With none, they are infinite and the pixel's own."""
    return _chamfer(np.ascontiguousarray(known))


@kernel
def _chamfer(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = known.shape
    distance = np.where(known, np.float32(0), np.float32(np.inf))
    source = np.arange(known.size, dtype=np.int32).reshape(known.shape)
    for way in (1, -1):
        for y in range(height) if way > 0 else range(height - 1, -1, -1):
            row, sources = distance[y], source[y]
            for shift in range(-1, 2 if 0 <= y - way < height else -1):
                step, own = (
                    np.float32(CORNER_STEP if shift else SIDE_STEP),
                    slice(max(-shift, 0), width - max(shift, 0)),
                )
                last = slice(max(shift, 0), width - max(-shift, 0))
                _relax(row[own], sources[own], distance[y - way, last], source[y - way, last], step)
            best, origin = np.float32(np.inf), np.int32(0)
            for count in range(width):
                x, best = np.uint64(count if way > 0 else width - 1 - count), best + np.float32(SIDE_STEP)
                best, origin = (best, origin) if best < row[x] else (row[x], sources[x])
                row[x], sources[x] = best, origin
    return distance, source


@kernel
def _relax(row: np.ndarray, sources: np.ndarray, last: np.ndarray, last_sources: np.ndarray, step: np.float32) -> None:
    for x in range(len(row)):
        own, other, own_source, other_source = row[x], last[x] + step, sources[x], last_sources[x]
        row[x], sources[x] = other if other < own else own, other_source if other < own else own_source
