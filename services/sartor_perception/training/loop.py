"""The training loop of every head."""

import logging
import math
from collections.abc import Iterator
from itertools import islice

import torch
from torch import nn

from sartor_perception.precision import fast_precision
from sartor_perception.training.views import View

RATE = 3e-3
WARM_UP_SHARE = 0.04

log = logging.getLogger(__name__)


def minimise(loss_of: nn.Module, batches: Iterator[View], steps: int, device: torch.device) -> None:
    """`loss_of` holds the head, and takes a batch to its loss."""
    loss_of.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(loss_of.parameters(), RATE, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
    )
    recent = []
    for step, batch in enumerate(islice(batches, steps)):
        with fast_precision(device):
            loss = loss_of(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(loss_of.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        recent.append(loss.item())
        if (step + 1) % 50 == 0:
            log.info("step %d of %d: loss %.3f", step + 1, steps, sum(recent[-50:]) / 50)
