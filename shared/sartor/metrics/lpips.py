"""LPIPS (Zhang et al. 2018), version 0.1 on AlexNet, from the two published weight files."""

import pickle
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from sartor.errors import MissingModelError
from sartor.metrics.images import Image

FILES = ("alexnet-owt-7be5be79.pth", "alex.pth")  # torchvision's AlexNet, and the LPIPS authors' channel weights
# Each convolution's place in torchvision's `features`, stride and padding, and whether pooling comes before it.
STAGES = ((0, 4, 2, False), (3, 1, 2, True), (6, 1, 1, True), (8, 1, 1, False), (10, 1, 1, False))
SHIFT, SCALE = torch.tensor([-0.030, -0.088, -0.188]), torch.tensor([0.458, 0.448, 0.450])


class Lpips:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        try:
            network, channels = (torch.load(folder / name, device, weights_only=True) for name in FILES)
            self._filters = [(network[f"features.{k}.weight"], network[f"features.{k}.bias"]) for k, *_ in STAGES]
            self._channels = [channels[f"lin{k}.model.1.weight"] for k in range(len(STAGES))]
        except (OSError, KeyError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            message = f"LPIPS needs {' and '.join(FILES)} in {folder}: see docs/evaluation.md ({error})"
            raise MissingModelError("MODEL_MISSING", message) from None

    @torch.inference_mode()
    def __call__(self, first: Image, second: Image) -> float:
        return float(self.distance(torch.from_numpy(first).float(), torch.from_numpy(second).float()))

    def distance(self, first: Float[Tensor, "H W 3"], second: Float[Tensor, "H W 3"]) -> Float[Tensor, ""]:
        pair = torch.stack([first, second])
        features, distance = ((2 * pair - 1 - SHIFT.to(pair)) / SCALE.to(pair)).permute(0, 3, 1, 2), pair.new_zeros(())
        for (_, stride, padding, pooled), filters, channels in zip(STAGES, self._filters, self._channels, strict=True):
            features = F.conv2d(F.max_pool2d(features, 3, 2) if pooled else features, *filters, stride, padding).relu()
            directions = F.normalize(features, eps=1e-10)
            distance = distance + F.conv2d(directions.diff(dim=0) ** 2, channels).mean()
        return distance
