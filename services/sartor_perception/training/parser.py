"""Trains the heads on labelled photos and synthetic people together."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from sartor.devices import chosen_device, fast_precision
from sartor_perception.backbone import Backbone
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.models import DINOV2
from sartor_perception.network import Heads
from sartor_perception.training.batches import Batches
from sartor_perception.training.loss import Loss
from sartor_perception.training.photos import allowed_classes, photo_pictures
from sartor_perception.training.synthetic import SyntheticPeople
from sartor_perception.training.views import Views

if TYPE_CHECKING:
    from sartor.settings import Settings

PHOTO_VIEWS = 2  # of each
PHOTO_SHARE = 0.5  # of a batch
PHOTO_STRETCH = 0.12
RATE = 2e-3
WARM_UP_SHARE = 0.03
REPORT_EVERY, SAVE_EVERY = 50, 250

log = logging.getLogger(__name__)


def train_parser(
    data: Path,
    synthetic: Path,
    settings: Settings,
    *,
    start: Path | None = None,
    steps: int = 3500,
    batch_size: int = 12,
    seed: int = 0,
) -> Iterator[bytes]:
    """Yields weights for `Settings.parser_weights` as it goes, and at the end. The defaults made the shipped ones."""
    torch.manual_seed(seed)
    device, labelled = torch.device(chosen_device(settings)), LabelledPhotos(data)
    allowed = torch.from_numpy(allowed_classes(labelled)).to(device)
    backbone = Backbone(DINOV2.fetch(settings.cache), device)
    heads, views = Heads(backbone.channels), Views(backbone, seed)
    if start:
        heads.load(start)
    photos, class_of_style = Batches(photo_pictures(labelled), device, PHOTO_STRETCH), allowed.int().argmax(dim=1)
    views.add_people(SyntheticPeople(synthetic, device), photos, class_of_style)
    for _ in range(PHOTO_VIEWS):
        views.add_photos(photos, class_of_style)
    del photos  # gigabytes

    loss_of = Loss(heads, allowed).to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(loss_of.parameters(), RATE, betas=(0.9, 0.98), weight_decay=0.1, fused=True)
    real = round(PHOTO_SHARE * batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
    )
    recent = []
    for step in range(1, steps + 1):
        batch = views.batch(real, batch_size - real)
        with fast_precision(device):
            terms = loss_of(batch)
        losses = torch.stack(list(terms.values()))
        optimiser.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(loss_of.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        recent.append(losses.detach())
        if step % REPORT_EVERY == 0:
            means = zip(terms, torch.stack(recent).mean(0).tolist(), strict=True)
            log.info("step %d of %d: %s", step, steps, ", ".join(f"{name} {mean:.3f}" for name, mean in means))
            recent.clear()
        if step % SAVE_EVERY == 0 or step == steps:
            yield heads.weights()
