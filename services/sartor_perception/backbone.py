"""The image features that every head reads: DINOv2, with low-rank adapters on its later blocks."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers import Dinov2Model

STRIDE = 16  # image pixels per feature
PATCH = 14  # DINOv2's own stride, to which the image is shrunk
TAPS = 4  # blocks read, evenly spaced, the last among them
ADAPTED_SHARE = 2 / 3
RANK = 24
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Features:
    image: Float[Tensor, "B 3 H W"]  # standardised
    patches: Float[Tensor, "B C H/16 W/16"]
    summary: Float[Tensor, "B C"]


def standardise(image: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B 3 H W"]:
    mean, std = (image.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    return (image - mean) / std


class LowRankUpdate(nn.Module):
    def __init__(self, outputs: int, inputs: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, RANK))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.up @ self.down


class Backbone(nn.Module):
    def __init__(self, folder: Path, drop_path: float = 0.0) -> None:
        super().__init__()
        self.vit = Dinov2Model.from_pretrained(folder, drop_path_rate=drop_path).requires_grad_(False)
        self.channels: int = TAPS * self.vit.config.hidden_size
        blocks = self.vit.encoder.layer
        adapted = blocks[-round(ADAPTED_SHARE * len(blocks)) :]
        self._linears = [module for module in adapted.modules() if isinstance(module, nn.Linear)]
        self.adapters = nn.ModuleList(LowRankUpdate(*linear.weight.shape) for linear in self._linears)
        for linear, adapter in zip(self._linears, self.adapters, strict=True):
            parametrize.register_parametrization(linear, "weight", adapter)

    def merge_adapters(self) -> None:
        """Adds the updates into the weights for good, so that they cost no time."""
        for linear in self._linears:
            parametrize.remove_parametrizations(linear, "weight")

    def forward(self, image: Float[Tensor, "B 3 H W"]) -> Features:
        """The image is sRGB from 0 to 1, and its sides are multiples of STRIDE."""
        image = standardise(image)
        grid = [side // STRIDE for side in image.shape[2:]]
        shrunk = F.interpolate(image, [side * PATCH for side in grid], mode="bilinear")
        tokens, blocks, taps = self.vit.embeddings(shrunk), self.vit.encoder.layer, []
        for depth, block in enumerate(blocks, start=1):
            tokens = block(tokens)
            if depth % (len(blocks) // TAPS) == 0:
                taps.append(self.vit.layernorm(tokens))
        tokens = torch.cat(taps, dim=2)
        return Features(image, torch.unflatten(tokens[:, 1:], 1, grid).permute(0, 3, 1, 2), tokens[:, 0])
