"""Runs the backbone once, and every head on it, for one person of a photo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8

from sartor.settings import Settings
from sartor_perception.backbone import Backbone
from sartor_perception.layers import double, read_weights
from sartor_perception.models import DINOV2
from sartor_perception.network import INPUT_SIZES, PADDING, NormalsHead, ParserHead
from sartor_perception.precision import fast_precision
from sartor_perception.window import Window

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"
ROOM = 1.08  # of the parser's view, over the person's extent


@dataclass(frozen=True)
class Parse:
    window: Window
    probabilities: Float[np.ndarray, "H W classes"]
    worn_logits: Float[np.ndarray, "categories"]
    normals: Float[np.ndarray, "H W 6"]  # front, then back


class Parser:
    def __init__(self, settings: Settings) -> None:
        parser = read_weights(settings.parser_weights or SHIPPED_WEIGHTS / "parser.safetensors", "parser")
        normals = read_weights(settings.normals_weights or SHIPPED_WEIGHTS / "normals.safetensors", "normals")
        self._device = torch.device(settings.device)
        self._backbone = Backbone(DINOV2.fetch(settings.cache), self._device)
        self._parser, self._normals = ParserHead(self._backbone.channels), NormalsHead(self._backbone.channels)
        for head, weights in ((self._parser, parser), (self._normals, normals)):
            head.load_state_dict(weights)
            head.to(self._device).eval()

    @torch.inference_mode()
    def parse(self, pixels: UInt8[np.ndarray, "H W 3"], person: Float[np.ndarray, "N 2"]) -> Parse:
        """`person` is any points that span the person."""
        low, high = person.min(axis=0), person.max(axis=0)
        step, size = min((float(((high - low) / size).max()), size) for size in INPUT_SIZES)
        window = Window((low + high) / 2, ROOM * step, size)
        image = torch.from_numpy(window.cut(pixels, PADDING)).to(self._device).permute(2, 0, 1)[None] / 255
        features = self._backbone(image)
        with fast_precision(self._device):
            context = self._parser.context(features)
            logits, worn = self._parser.decoder(context, features.image), self._parser.worn_logits(features, context)
            normals = self._normals.decoder(self._normals.context(features), features.image)
        probabilities, normals = (
            x[0].permute(1, 2, 0).contiguous().cpu() for x in (double(logits).softmax(dim=1), double(normals))
        )
        return Parse(window, probabilities.numpy(), worn[0].cpu().numpy(), normals.numpy())
