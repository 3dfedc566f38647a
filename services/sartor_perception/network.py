"""The heads on the shared features: for garments, for the surface and for the templates."""

from __future__ import annotations

from pathlib import Path

import safetensors.torch
import torch
from jaxtyping import Float
from torch import Tensor, nn

from sartor.categories import Category
from sartor_perception.backbone import Features
from sartor_perception.estimator import Estimator
from sartor_perception.layers import CONTEXT_WIDTH, Context, Decoder

# The parser's classes are the categories, then these two.
SCENERY = len(Category)
OCCLUDER = SCENERY + 1
CLASSES = OCCLUDER + 1

INPUT_SIZES = ((384, 768), (480, 624), (576, 528))  # width and height, for standing to seated people
PADDING = 124  # the grey beyond the photo's edges
DEPTH_UNIT = 0.25  # metres


class Heads(nn.Module):
    """They speak of the person in the middle of the image. Anyone else is scenery, or an occluder if in front."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context = Context(channels)
        # Garments are learnt from photos and geometry from synthetic people, so each has a context of its own.
        self.solid_context = Context(channels)
        self.parser = Decoder(CLASSES)
        self.worn = nn.Sequential(nn.Dropout(0.3), nn.Linear(channels + CONTEXT_WIDTH, len(Category)))
        # Front normals and back normals in the camera's frame, then how far the front is before the hips.
        self.surface = Decoder(7)
        self.estimator = Estimator()

    def worn_logits(self, features: Features, context: Float[Tensor, "B C h w"]) -> Float[Tensor, "B categories"]:
        return self.worn(torch.cat([0.3 * features.summary, context.amax(dim=(2, 3))], dim=1)).float()

    def load(self, path: Path) -> None:
        self.load_state_dict(safetensors.torch.load_file(path))

    def weights(self) -> bytes:
        state = {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}
        return safetensors.torch.save({name: x.half() if x.is_floating_point() else x for name, x in state.items()})
