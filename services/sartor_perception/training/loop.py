"""The parser's training loop."""

from __future__ import annotations

import logging
import math
import random
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from sartor_perception.backbone import Backbone
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.models import DINOV2
from sartor_perception.network import INPUT_SIZES, ParserNetwork
from sartor_perception.precision import fast_precision
from sartor_perception.training.augmentation import augment
from sartor_perception.training.batches import Batches
from sartor_perception.training.loss import ParserLoss

if TYPE_CHECKING:
    from sartor.settings import Settings

SIZE_ODDS = (0.7, 0.18, 0.12)
HEAD_RATE, ADAPTER_RATE = 2e-3, 4e-4
WARM_UP_SHARE = 0.05
DROP_PATH = 0.1

log = logging.getLogger(__name__)


def train_parser(
    data: Path, output: Path, settings: Settings, *, steps: int = 4000, batch_size: int = 16, seed: int = 0
) -> None:
    """Writes weights for `Settings.parser_weights`. The defaults made the shipped ones, and want a GPU."""
    labelled, device = LabelledPhotos(data), torch.device(settings.device)
    output.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    sizes = random.Random(seed).choices(INPUT_SIZES, SIZE_ODDS, k=steps)
    batches = Batches(labelled, labelled.photos, device)
    class_of_style = batches.allowed.int().argmax(dim=1)
    network = ParserNetwork(Backbone(DINOV2.fetch(settings.cache), DROP_PATH)).to(device).train()
    loss_of = ParserLoss(batches.allowed).to(device)
    heads, adapters = [*network.head.parameters(), *loss_of.parameters()], [*network.backbone.adapters.parameters()]
    groups = [{"params": heads, "lr": HEAD_RATE}, {"params": adapters, "lr": ADAPTER_RATE}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
    )
    epochs = math.ceil(steps * batch_size / len(labelled.photos))
    order = torch.cat([torch.randperm(len(labelled.photos)) for _ in range(epochs)]).to(device)
    for step, size in enumerate(sizes):
        batch = augment(batches.cut(order.narrow(0, step * batch_size, batch_size), size), class_of_style)
        with fast_precision(device):
            prediction = network(batch.image)
        loss = loss_of(prediction, batch.styles)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(heads + adapters, 1.0)
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            log.info("step %d of %d: loss %.3f", step, steps, loss.item())
    network.save(output)
