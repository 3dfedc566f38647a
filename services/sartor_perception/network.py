"""The garment parser's network: the backbone names things, and a detail branch finds their edges."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from sartor.categories import Category
from sartor_perception.backbone import Backbone, Features

# The parser's classes are the categories, then these two.
SCENERY = len(Category)
OCCLUDER = SCENERY + 1
CLASSES = OCCLUDER + 1

INPUT_SIZES = ((384, 768), (480, 640), (592, 512))  # width and height, for standing to seated people
PADDING = 124  # the grey beyond the photo's edges
CONTEXT_WIDTH = 160


@dataclass(frozen=True)
class Prediction:
    logits: Float[Tensor, "B classes H W"]
    worn_logits: Float[Tensor, "B categories"]
    context: Float[Tensor, "B C H/16 W/16"]  # for further losses in training


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _double(maps: Tensor) -> Tensor:
    with torch.autocast(maps.device.type, enabled=False):  # it would widen these large maps to float32
        return F.interpolate(maps, scale_factor=2.0, mode="bilinear")


class ParserHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Dropout2d(0.1), _convolution(channels, CONTEXT_WIDTH, kernel=1))
        self.mix = _convolution(CONTEXT_WIDTH, CONTEXT_WIDTH)
        self.worn = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels + CONTEXT_WIDTH, len(Category)))
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(inputs, outputs, stride=2), _convolution(outputs, outputs))
            for inputs, outputs in ((3, 16), (16, 32), (32, 64))
        )
        self.up = nn.ModuleList(
            nn.Sequential(_convolution(inputs, outputs), _convolution(outputs, outputs))
            for inputs, outputs in ((CONTEXT_WIDTH + 64, 96), (96 + 32, 64), (64 + 16, 32))
        )
        self.classify = nn.Conv2d(32, CLASSES, 1)

    def forward(self, features: Features) -> Prediction:
        context = self.reduce(features.patches)
        context = context + self.mix(context)
        details = [features.image.contiguous(memory_format=torch.channels_last)]
        for stage in self.down:
            details.append(stage(details[-1]))
        maps = context
        for stage in self.up:
            maps = stage(torch.cat([_double(maps), details.pop()], dim=1))
        worn_logits = self.worn(torch.cat([features.summary, context.amax(dim=(2, 3))], dim=1))
        return Prediction(_double(self.classify(maps).float().contiguous()), worn_logits.float(), context)


class ParserNetwork(nn.Module):
    """Labels the person in the middle of the image; anyone else is scenery, or an occluder if in front."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = ParserHead(backbone.channels)

    def forward(self, image: Float[Tensor, "B 3 H W"]) -> Prediction:
        prediction: Prediction = self.head(self.backbone(image))
        return prediction

    def save(self, path: Path) -> None:
        state = {name: tensor.cpu().contiguous() for name, tensor in self._trained().state_dict().items()}
        safetensors.torch.save_file({n: t.half() if t.is_floating_point() else t for n, t in state.items()}, path)

    def load(self, path: Path) -> None:
        self._trained().load_state_dict(safetensors.torch.load_file(path))

    def _trained(self) -> nn.Module:
        return nn.ModuleDict({"adapters": self.backbone.adapters, "head": self.head})
