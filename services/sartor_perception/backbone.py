"""The image features that every head reads: DINOv2, frozen."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from sartor.devices import fast_dtype
from sartor_perception.dinov2 import Dinov2

STRIDE = 24  # image pixels per feature
PATCH = 14  # DINOv2's own stride, to which the image is shrunk
TAPS = (1 / 2, 3 / 4, 1)  # the blocks read, as shares of the depth
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Features:
    patches: Float[Tensor, "B C h w"]
    summary: Float[Tensor, "B C"]


def standardise(image: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B 3 H W"]:
    mean, std = image.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    return (image - mean) / std


class Backbone:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self._vit = Dinov2(folder, device, fast_dtype(device))
        self.channels = len(TAPS) * self._vit.width

    @torch.no_grad()
    def __call__(self, image: Float[Tensor, "B 3 H W"]) -> Features:
        """The image is sRGB from 0 to 1, and its sides are multiples of STRIDE."""
        grid = [side // STRIDE for side in image.shape[2:]]
        shrunk = F.interpolate(image, [side * PATCH for side in grid], mode="bilinear", antialias=True)
        taps = []
        for depth, tokens in enumerate(self._vit.blocks(standardise(shrunk)), start=1):
            taps += [self._vit.normalised(tokens) for share in TAPS if depth == math.ceil(share * self._vit.depth)]
        tokens = torch.cat(taps, dim=2)
        return Features(torch.unflatten(tokens[:, 1:], 1, grid).permute(0, 3, 1, 2), tokens[:, 0])
