"""Point Transformer (Zhao et al. 2021), at the 50-layer size that has the paper's seven million parameters."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from sartor_layering.backbones.grouping import (
    Clouds,
    Features,
    Neighbours,
    Norm,
    gather,
    interpolated,
    mlp,
    nearest,
    offsets_and_features,
    thinned,
)

WIDTHS, DEPTHS, NEIGHBOURS = (32, 64, 128, 256, 512), (1, 2, 3, 5, 2), (8, 16, 16, 16, 16)
SHARED = 8  # channels to one attention weight


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.entry = mlp(width, width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.position = nn.Sequential(mlp(3, 3), nn.Linear(3, width))
        few = width // SHARED
        self.weights = nn.Sequential(Norm(width), nn.ReLU(), mlp(width, few), nn.Linear(few, few), nn.Softmax(2))
        self.exit = nn.Sequential(Norm(width), nn.ReLU(), nn.Linear(width, width, bias=False), Norm(width))

    def forward(self, features: Features, index: Neighbours, offsets: Tensor) -> Features:
        inner, position = self.entry(features), self.position(offsets)
        key, value = gather(self.key_value(inner), index).chunk(2, -1)
        weights = self.weights(key - self.query(inner)[:, :, None] + position)
        return torch.relu(features + self.exit(((value + position) * weights.repeat(1, 1, 1, SHARED)).sum(2)))


class PointTransformer(nn.Module):
    width, points = WIDTHS[0], 4096

    def __init__(self) -> None:
        super().__init__()
        self.downs = nn.ModuleList([mlp(6, WIDTHS[0]), *(mlp(3 + a, b) for a, b in pairwise(WIDTHS))])
        self.encoders = [[_Block(width) for _ in range(depth)] for width, depth in zip(WIDTHS, DEPTHS, strict=True)]
        self.encoder_blocks = nn.ModuleList(block for blocks in self.encoders for block in blocks)
        self.skips = nn.ModuleList(mlp(x, x) for x in WIDTHS)
        self.ups = nn.ModuleList(mlp(b, a) for a, b in pairwise(WIDTHS))
        self.whole = nn.Sequential(nn.Linear(WIDTHS[-1], WIDTHS[-1]), nn.ReLU())
        self.decoders = nn.ModuleList(_Block(x) for x in WIDTHS)

    def forward(self, points: Clouds, features: Features) -> Features:
        stages = []
        for stage, (down, blocks, count) in enumerate(zip(self.downs, self.encoders, NEIGHBOURS, strict=True)):
            if stage:
                centres = thinned(points, points.shape[1] // 4)
                grouped = offsets_and_features(points, features, centres, nearest(points, centres, count), 0.1)
                points, features = centres, down(grouped).amax(2)
            else:
                features = down(features)
            index = nearest(points, points, count)
            around = index, gather(points, index) - points[:, :, None]
            for block in blocks:
                features = block(features, *around)
            stages.append((points, features, around))
        for stage, (finer, skip, around) in reversed(list(enumerate(stages))):
            if stage == len(self.ups):
                coarser = self.whole(features.mean(1, keepdim=True))
            else:
                coarser = interpolated(points, self.ups[stage](features), finer)
            points, features = finer, self.decoders[stage](self.skips[stage](skip) + coarser, *around)
        return features
