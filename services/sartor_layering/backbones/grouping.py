"""Sampling and neighbourhoods in a batch of clouds of one size."""

from itertools import pairwise

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial import KDTree
from torch import Tensor, nn

from sartor_layering import kernels
from sartor_layering.pyramid import Links

Clouds = Float[Tensor, "B _ 3"]
Features = Float[Tensor, "B _ _"]
Neighbours = Int[np.ndarray, "B _ _"]


class Norm(nn.BatchNorm1d):
    """Over the last axis."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.flatten(0, -2)).view_as(values)


def mlp(*widths: int) -> nn.Sequential:
    pairs = pairwise(widths)
    return nn.Sequential(*(x for a, b in pairs for x in (nn.Linear(a, b, bias=False), Norm(b), nn.ReLU())))


def gather(values: Tensor, index: Int[np.ndarray, "B ..."]) -> Tensor:
    batch, count = values.shape[:2]
    rows = (index.reshape(batch, -1) + count * np.arange(batch)[:, None]).ravel()
    return Links(rows, batch * count).gathered(values.flatten(0, 1)).view(*index.shape, -1)


def thinned(points: Clouds, count: int) -> Clouds:
    return gather(points, np.stack([kernels.farthest(cloud, count) for cloud in points.cpu().numpy()]))


def nearest(points: Clouds, queries: Clouds, count: int, radius: float = np.inf) -> Neighbours:
    """Those beyond the radius are replaced by the nearest, as in a ball query."""
    pairs, ranks = zip(points.cpu().numpy(), queries.cpu().numpy(), strict=True), range(1, count + 1)
    distances, index = map(np.stack, zip(*(KDTree(x).query(y, ranks) for x, y in pairs), strict=True))
    return np.where(distances < radius, index, index[..., :1])


def interpolated(points: Clouds, features: Features, queries: Clouds) -> Features:
    index = nearest(points, queries, 3)
    weights = 1 / ((gather(points, index) - queries[:, :, None]).norm(dim=-1, keepdim=True) + 1e-8)
    return (gather(features, index) * (weights / weights.sum(2, keepdim=True)).to(features)).sum(2)


def offsets_and_features(points: Clouds, features: Features, centres: Clouds, index: Neighbours, unit: float) -> Tensor:
    offsets = (gather(points, index) - centres[:, :, None]) / unit
    return torch.cat([offsets.to(features), gather(features, index)], -1)
