"""The training loop that all the layering networks share. It goes on from its last checkpoint."""

import logging
import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

SAVE_EVERY_S = 120.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    """Processor time compares networks fairly. Steps, if given, make a run repeatable instead."""

    minutes: float
    steps: int | None = None

    def used(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * self.minutes)


class Course(ABC):
    """A network and what it learns from."""

    network: nn.Module
    optimisers: list[torch.optim.Optimizer]
    peak_rate: float
    rise = 0.03  # the share of the run in which the rate climbs

    @abstractmethod
    def backward(self, random: np.random.Generator) -> dict[str, Tensor]:
        """Adds one batch's gradients, and returns its losses."""

    def rate(self, progress: float) -> float:
        """One cycle of cosines, from a twenty-fifth of the peak and down to nothing."""
        if progress < self.rise:
            return self.peak_rate * (1 - 0.48 * (1 + math.cos(math.pi * progress / self.rise)))
        return self.peak_rate * (1 + math.cos(math.pi * (progress - self.rise) / (1 - self.rise))) / 2


def train(course: Course, budget: Budget, checkpoint: Path, seed: int) -> None:
    parts: list[nn.Module | torch.optim.Optimizer] = [course.network.train(), *course.optimisers]
    steps, seconds = 0, 0.0
    if checkpoint.exists():
        steps, seconds, states = torch.load(checkpoint, map_location="cpu")
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    saved, start, recent = seconds, time.process_time() - seconds, []
    while (progress := budget.used(steps, seconds)) < 1:
        course.network.zero_grad()
        losses = course.backward(np.random.default_rng([seed, steps]))
        nn.utils.clip_grad_norm_(course.network.parameters(), 2.0)
        for optimiser in course.optimisers:
            optimiser.param_groups[0]["lr"] = course.rate(progress)
            optimiser.step()
        recent.append(torch.stack(list(losses.values())).detach())
        steps, seconds = steps + 1, time.process_time() - start
        if seconds - saved > SAVE_EVERY_S or budget.used(steps, seconds) >= 1:
            means = ", ".join(f"{k} {x:.3f}" for k, x in zip(losses, torch.stack(recent).mean(0), strict=True))
            log.info("step %d, %.1f processor minutes: %s", steps, seconds / 60, means)
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            torch.save((steps, seconds, [part.state_dict() for part in parts]), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            saved, recent = seconds, []
