"""The heads on the shared features: the garment parser, and normals."""

from __future__ import annotations

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sartor.categories import Category
from sartor_perception.backbone import Features
from sartor_perception.layers import CONTEXT_WIDTH, Context, Decoder

# The parser's classes are the categories, then these two.
SCENERY = len(Category)
OCCLUDER = SCENERY + 1
CLASSES = OCCLUDER + 1

INPUT_SIZES = ((384, 768), (480, 624), (576, 528))  # width and height, for standing to seated people
PADDING = 124  # the grey beyond the photo's edges


class ParserHead(nn.Module):
    """Labels the person in the middle of the image; anyone else is scenery, or an occluder if in front."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context, self.decoder = Context(channels), Decoder(CLASSES)
        self.worn = nn.Sequential(nn.Dropout(0.3), nn.Linear(channels + CONTEXT_WIDTH, len(Category)))

    def worn_logits(self, features: Features, context: Float[Tensor, "B C h w"]) -> Float[Tensor, "B categories"]:
        return self.worn(torch.cat([0.3 * features.summary, context.amax(dim=(2, 3))], dim=1)).float()


class NormalsHead(nn.Module):
    """Front normals, then back normals, in the camera's frame."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context, self.decoder = Context(channels), Decoder(6)
