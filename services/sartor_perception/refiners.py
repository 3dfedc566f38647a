"""The optional models that improve on a parse, as the settings choose them."""

import torch

from sartor.devices import chosen_device
from sartor.settings import Settings
from sartor_perception import models
from sartor_perception.marigold import MarigoldRefiner
from sartor_perception.sam import SamRefiner, TransformersSam
from sartor_perception.sam_checkpoint import CheckpointSam

Refiner = SamRefiner | MarigoldRefiner


def load_refiners(settings: Settings) -> list[Refiner]:
    device = torch.device(chosen_device(settings))
    refiners: list[Refiner] = []
    if settings.sam_checkpoint:
        refiners.append(SamRefiner(CheckpointSam(settings.sam_checkpoint, device)))
    elif settings.refine_with_sam:
        refiners.append(SamRefiner(TransformersSam(models.SAM.fetch(settings.cache), device)))
    if settings.marigold:
        refiners.append(MarigoldRefiner(models.fetch_marigold(settings.marigold, settings.cache), device))
    return refiners
