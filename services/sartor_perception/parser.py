"""Runs the garment parser on one person of a photo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8

from sartor.errors import MissingModelError
from sartor_perception.backbone import Backbone
from sartor_perception.network import INPUT_SIZES, PADDING, ParserNetwork
from sartor_perception.precision import fast_precision
from sartor_perception.window import Window

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "parser.safetensors"
ROOM = 1.08  # of the parser's view, over the person's extent


@dataclass(frozen=True)
class Parse:
    window: Window
    probabilities: Float[np.ndarray, "H W classes"]
    worn_logits: Float[np.ndarray, "categories"]


class Parser:
    def __init__(self, backbone: Path, weights: Path, device: torch.device) -> None:
        if not weights.is_file():
            message = f"there are no parser weights at {weights}: `sartor train parser` makes them"
            raise MissingModelError("MODEL_MISSING", message)
        self._device = device
        self._network = ParserNetwork(Backbone(backbone))
        self._network.load(weights)
        self._network.backbone.merge_adapters()
        self._network.to(device).eval()

    @torch.inference_mode()
    def parse(self, pixels: UInt8[np.ndarray, "H W 3"], person: Float[np.ndarray, "N 2"]) -> Parse:
        """`person` is any points that span the person."""
        low, high = person.min(axis=0), person.max(axis=0)
        step, size = min((float(((high - low) / size).max()), size) for size in INPUT_SIZES)
        window = Window((low + high) / 2, ROOM * step, size)
        image = torch.from_numpy(window.cut(pixels, PADDING)).to(self._device).permute(2, 0, 1)[None] / 255
        with fast_precision(self._device):
            prediction = self._network(image)
        probabilities = prediction.logits[0].softmax(dim=0).permute(1, 2, 0).contiguous()
        return Parse(window, probabilities.cpu().numpy(), prediction.worn_logits[0].cpu().numpy())
