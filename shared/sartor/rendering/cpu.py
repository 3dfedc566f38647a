"""The rasteriser's CPU back end: each core takes a band of rows."""

from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor

from sartor.compiled import arrays
from sartor.rendering import kernels
from sartor.threads import in_spans

LEAST_ROWS = 96


def nearest(screen: Tensor, faces: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
    face, depth = np.empty((height, width), np.int32), np.empty((height, width), np.float32)
    in_spans(partial(kernels.draw, *arrays(screen, faces), face, depth), height, LEAST_ROWS)
    return torch.from_numpy(face), torch.from_numpy(depth)


def interpolated(values: Tensor, screen: Tensor, faces: Tensor, face: Tensor) -> Tensor:
    image = torch.empty(*face.shape, values.shape[1])
    in_spans(partial(kernels.interpolate, *arrays(values, screen, faces, face, image)), len(face), LEAST_ROWS)
    return image


def interpolation_gradients(
    values: Tensor, screen: Tensor, faces: Tensor, face: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    band = partial(kernels.interpolation_gradients, *arrays(values, screen, faces, face, gradient))
    on_values, on_screen = zip(*in_spans(band, len(face), LEAST_ROWS), strict=True)
    return _total(*on_values), _total(*on_screen)


def edge_gradients(
    screen: Tensor, faces: Tensor, face: Tensor, depth: Tensor, image: Tensor, gradient: Tensor
) -> Tensor:
    band = partial(kernels.edge_gradients, *arrays(screen, faces, face, depth, image, gradient))
    return _total(*in_spans(band, len(face), LEAST_ROWS))


def label_cost(
    screen: Tensor, faces: Tensor, face: Tensor, depth: Tensor, labels: Tensor, costs: Tensor
) -> tuple[Tensor, Tensor]:
    band = partial(kernels.label_cost, *arrays(screen, faces, face, depth, labels, costs))
    totals, on_screen = zip(*in_spans(band, len(face), 2 * LEAST_ROWS), strict=True)
    return torch.tensor(sum(totals) + float(costs[0].numpy().sum())), _total(*on_screen)


def _total(*parts: np.ndarray) -> Tensor:
    return torch.from_numpy(reduce(np.ndarray.__iadd__, parts))
