"""The perceptual distance of the texture stage."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from sartor.devices import chosen_device, fast_dtype
from sartor.hub import HubModel
from sartor.metrics.lpips import Lpips
from sartor.settings import Settings
from sartor_reconstruction.texture.baking import Perceptual

RESNET = HubModel("microsoft/resnet-18", "65a5785d9156231087c481e0c7dd33a5ff6f7e3e")
MEAN, SPREAD = 0.45, 0.225  # of ImageNet's pixels

Picture = Float[Tensor, "H W 3"]


def load_perceptual(settings: Settings) -> Perceptual:
    return Lpips(settings.lpips, chosen_device(settings)).distance if settings.lpips else ResnetDistance(settings)


class ResnetDistance:
    """As LPIPS with equal channel weights, on the first two stages of a ResNet-18."""

    def __init__(self, settings: Settings) -> None:
        from transformers import ResNetForImageClassification  # slow
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()  # type: ignore[no-untyped-call]
        device = torch.device(chosen_device(settings))
        network = ResNetForImageClassification.from_pretrained(
            RESNET.fetch(settings.cache), dtype=fast_dtype(device)
        ).resnet
        network.requires_grad_(False).to(device, memory_format=torch.channels_last)
        self._dtype, self._stem, self._stages = network.dtype, network.embedder, network.encoder.stages[:2]

    def __call__(self, first: Picture, second: Picture) -> Float[Tensor, ""]:
        pairs = zip(self._features(first), self._features(second.detach()), strict=True)
        return torch.stack([(a - b).square().sum(1).mean() for a, b in pairs]).sum()

    def _features(self, picture: Picture) -> list[Tensor]:
        features, each = self._stem(((picture - MEAN) / SPREAD)[None].permute(0, 3, 1, 2).to(self._dtype)), []
        for stage in self._stages:
            features = stage(features)
            each.append(normalize(features.float(), eps=1e-3))
        return each
