"""What the parser is trained to get right: each pixel, each region, each style and the outfit."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from sartor.categories import Category
from sartor_perception.network import CONTEXT_WIDTH, SCENERY, Prediction

EDGE_WEIGHT = 2.0
WORN_SHARE = 0.005  # of the person's pixels


class ParserLoss(nn.Module):
    def __init__(self, allowed: Bool[Tensor, "styles classes"]) -> None:
        super().__init__()
        self.allowed = allowed
        # Telling jeans from leggings and coats from blazers teaches the features more than our categories do.
        self.name_style = nn.Conv2d(CONTEXT_WIDTH, len(allowed), 1)

    def forward(self, prediction: Prediction, styles: Int[Tensor, "B H W"]) -> Float[Tensor, ""]:
        allowed = self.allowed.T[:, styles].transpose(0, 1).contiguous()
        certain = (self.allowed.sum(dim=1) == 1)[styles][:, None]
        probabilities = prediction.logits.softmax(dim=1)
        truth = (allowed & certain).float()
        areas = truth.sum(dim=(2, 3))

        outline = styles[:, None].float()
        near_edge = F.max_pool2d(outline, 5, 1, 2) != -F.max_pool2d(-outline, 5, 1, 2)
        likelihood = (probabilities * allowed).sum(dim=1, keepdim=True)
        pixel = -((likelihood + 1e-6).log() * (1 + EDGE_WEIGHT * near_edge)).mean()

        shared = (probabilities * truth).sum(dim=(0, 2, 3))
        union = (probabilities * certain).sum(dim=(0, 2, 3)) + areas.sum(dim=0) - shared
        region = 1 - ((shared + 100) / (union + 100)).mean()

        style_logits = F.interpolate(self.name_style(prediction.context.float()), scale_factor=2.0, mode="bilinear")
        style = F.cross_entropy(style_logits, styles[:, 4::8, 4::8])

        layers = areas[:, : len(Category)]
        worn = layers > WORN_SHARE * layers.sum(dim=1, keepdim=True)
        known = worn | ~allowed[:, :SCENERY].any(dim=(2, 3))
        outfit = F.binary_cross_entropy_with_logits(prediction.worn_logits, worn.float(), known.float())
        return torch.stack([pixel, 0.5 * region, 0.4 * style, 0.15 * outfit]).sum()
