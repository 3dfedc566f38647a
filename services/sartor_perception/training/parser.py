"""Trains the network on labelled photos and synthetic people together."""

from __future__ import annotations

import logging
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from sartor_perception.dataset import LabelledPhotos
from sartor_perception.models import DINOV2
from sartor_perception.network import INPUT_SIZES, Network
from sartor_perception.precision import fast_precision
from sartor_perception.training.augmentation import augment, into_the_street
from sartor_perception.training.batches import Batches
from sartor_perception.training.loss import Loss
from sartor_perception.training.photos import allowed_classes, photo_pictures
from sartor_perception.training.synthetic import SyntheticPeople

if TYPE_CHECKING:
    from sartor.settings import Settings

SIZE_ODDS = (0.76, 0.14, 0.1)
PHOTO_SHARE = 0.4  # of a batch
PHOTO_STRETCH = 0.12
HEAD_RATE, ADAPTER_RATE = 1.5e-3, 6e-4
WARM_UP_SHARE = 0.03
REPORT_EVERY, SAVE_EVERY = 50, 500

log = logging.getLogger(__name__)


def train_parser(
    data: Path,
    synthetic: Path,
    settings: Settings,
    *,
    start: Path | None = None,
    steps: int = 3000,
    batch_size: int = 20,
    seed: int = 0,
) -> Iterator[bytes]:
    """Yields weights for `Settings.parser_weights` as it goes, and at the end. The defaults made the shipped ones."""
    torch.manual_seed(seed)
    device, labelled, sizes = torch.device(settings.device), LabelledPhotos(data), random.Random(seed)
    photos, people = Batches(photo_pictures(labelled), device, PHOTO_STRETCH), SyntheticPeople(synthetic, device)
    network = Network(DINOV2.fetch(settings.cache))
    if start:
        network.load(start)
    loss_of = Loss(network, torch.from_numpy(allowed_classes(labelled)).to(device)).to(device).train()
    network.heads.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    class_of_style, real = loss_of.allowed.int().argmax(dim=1), round(PHOTO_SHARE * batch_size)

    adapters = list(network.backbone.adapters.parameters())
    heads = [*network.heads.parameters(), *loss_of.name_style.parameters()]
    groups = [{"params": adapters, "lr": ADAPTER_RATE}, {"params": heads, "lr": HEAD_RATE}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
    )
    recent = []
    for step in range(1, steps + 1):
        (size,) = sizes.choices(INPUT_SIZES, SIZE_ODDS)
        street, (made, truth) = photos.cut(photos.draw(real), size), people.batch(batch_size - real, size)
        made = into_the_street(made, street, photos.scenery(batch_size - real, size), class_of_style)
        street = augment(street, class_of_style)
        with fast_precision(device):
            terms = loss_of(torch.cat([street.image, made.image]), torch.cat([street.styles, made.styles]), truth)
        losses = torch.stack(list(terms.values()))
        optimiser.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_([*adapters, *heads], 2.0)
        optimiser.step()
        schedule.step()
        recent.append(losses.detach())
        if step % REPORT_EVERY == 0:
            means = zip(terms, torch.stack(recent).mean(0).tolist(), strict=True)
            log.info("step %d of %d: %s", step, steps, ", ".join(f"{name} {mean:.3f}" for name, mean in means))
            recent.clear()
        if step % SAVE_EVERY == 0 or step == steps:
            yield network.weights()
