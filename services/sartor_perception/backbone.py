"""The image features that every head reads: DINOv2, with low-rank changes to its weights."""

from __future__ import annotations

import math
from collections.abc import Iterator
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
TAPS = (1 / 2, 3 / 4, 1)  # the blocks read, as shares of the depth
RANK = 16
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Features:
    image: Float[Tensor, "B 3 H W"]  # standardised
    patches: Float[Tensor, "B C h w"]
    summary: Float[Tensor, "B C"]


class Adapter(nn.Module):
    """LoRA (Hu et al. 2021). It is all that we ship of the backbone."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(RANK, layer.in_features) / math.sqrt(3 * layer.in_features))
        self.up = nn.Parameter(torch.zeros(layer.out_features, RANK))

    def forward(self, weight: Float[Tensor, "out in"]) -> Float[Tensor, "out in"]:
        return weight + self.up @ self.down


class Backbone(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._vit = Dinov2Model.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
        self.channels: int = len(TAPS) * self._vit.config.hidden_size
        self.adapters = nn.ModuleList(map(Adapter, self._linear_layers()))
        for layer, adapter in zip(list(self._linear_layers()), self.adapters, strict=True):
            parametrize.register_parametrization(layer, "weight", adapter)

    def freeze(self, dtype: torch.dtype) -> None:
        """Adds the adapters into the weights, after which they cost nothing."""
        for layer in list(self._linear_layers()):
            parametrize.remove_parametrizations(layer, "weight")
        self._vit.to(dtype)  # type: ignore[arg-type]

    def forward(self, image: Float[Tensor, "B 3 H W"]) -> Features:
        """The image is sRGB from 0 to 1, and its sides are multiples of STRIDE."""
        mean, std = image.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        image = (image - mean) / std
        grid = [side // STRIDE for side in image.shape[2:]]
        shrunk = F.interpolate(image, [side * PATCH for side in grid], mode="bilinear")
        tokens, blocks, taps = self._vit.embeddings(shrunk), self._vit.encoder.layer, []
        for depth, block in enumerate(blocks, start=1):
            tokens = block(tokens)
            taps += [self._vit.layernorm(tokens) for share in TAPS if depth == math.ceil(share * len(blocks))]
        tokens = torch.cat(taps, dim=2)
        return Features(image, torch.unflatten(tokens[:, 1:], 1, grid).permute(0, 3, 1, 2), tokens[:, 0])

    def _linear_layers(self) -> Iterator[nn.Linear]:
        return (layer for layer in self._vit.encoder.modules() if isinstance(layer, nn.Linear))
