"""The image features that every head reads: DINOv2, frozen."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor
from transformers import Dinov2Model
from transformers.utils.logging import disable_progress_bar

from sartor.devices import fast_dtype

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
        disable_progress_bar()  # type: ignore[no-untyped-call]
        self._vit = Dinov2Model.from_pretrained(folder, dtype=fast_dtype(device)).to(device).eval()
        self.channels: int = len(TAPS) * self._vit.config.hidden_size

    @torch.no_grad()
    def __call__(self, image: Float[Tensor, "B 3 H W"]) -> Features:
        """The image is sRGB from 0 to 1, and its sides are multiples of STRIDE."""
        grid = [side // STRIDE for side in image.shape[2:]]
        shrunk = F.interpolate(image, [side * PATCH for side in grid], mode="bilinear", antialias=True)
        tokens, blocks, taps = self._vit.embeddings(standardise(shrunk)), self._vit.encoder.layer, []
        for depth, block in enumerate(blocks, start=1):
            tokens = block(tokens)
            taps += [self._vit.layernorm(tokens) for share in TAPS if depth == math.ceil(share * len(blocks))]
        tokens = torch.cat(taps, dim=2)
        return Features(torch.unflatten(tokens[:, 1:], 1, grid).permute(0, 3, 1, 2), tokens[:, 0])
