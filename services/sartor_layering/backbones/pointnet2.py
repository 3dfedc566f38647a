"""PointNet++ (Qi et al. 2017), with single-scale grouping."""

import torch
from torch import nn

from sartor_layering.backbones.grouping import (
    Clouds,
    Features,
    interpolated,
    mlp,
    nearest,
    offsets_and_features,
    thinned,
)

RADII = (0.06, 0.12, 0.24, 0.6)  # metres
NEIGHBOURS = 24


class PointNet2(nn.Module):
    width, points = 128, 4096

    def __init__(self) -> None:
        super().__init__()
        self.abstractions = nn.ModuleList(
            [mlp(9, 32, 32, 64), mlp(67, 64, 64, 128), mlp(131, 128, 128, 256), mlp(259, 256, 256, 512)]
        )
        self.propagations = nn.ModuleList(
            [mlp(768, 256, 256), mlp(384, 256, 256), mlp(320, 256, 128), mlp(134, 128, 128, 128)]
        )

    def forward(self, points: Clouds, features: Features) -> Features:
        skips = []
        for abstraction, radius in zip(self.abstractions, RADII, strict=True):
            skips.append((points, features))
            centres = thinned(points, points.shape[1] // 4)
            index = nearest(points, centres, NEIGHBOURS, radius)
            grouped = offsets_and_features(points, features, centres, index, radius)
            points, features = centres, abstraction(grouped).amax(2)
        for propagation, (finer, skip) in zip(self.propagations, reversed(skips), strict=True):
            spread = interpolated(points, features, finer)
            points, features = finer, propagation(torch.cat([skip.to(spread), spread], -1))
        return features
