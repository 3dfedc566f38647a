"""Gradient descent, for either stage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sartor_reconstruction.checkpoints import Checkpoints

MOMENTUM = 0.7

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Descent:
    """By default plain momentum: in a few steps, Adam would move unseen cloth as fast as what the photo pulls on."""

    steps: int
    adam_rate: float | None = None  # falls to a tenth, as in DeClotH

    def run(
        self,
        parameters: Sequence[Tensor],
        losses: Iterator[Tensor],
        progress: Progress,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        optimiser: torch.optim.Optimizer
        if self.adam_rate:
            optimiser = torch.optim.Adam(parameters, self.adam_rate, fused=True)
        else:
            optimiser = torch.optim.SGD(parameters, 1.0, momentum=MOMENTUM, fused=True)
        for step in range(checkpoints.begin(parameters, optimiser) if checkpoints else 0, self.steps):
            optimiser.param_groups[0]["lr"] = (self.adam_rate or 1.0) * self._share_of_rate(step)
            optimiser.zero_grad()
            next(losses).backward()
            optimiser.step()
            if checkpoints:
                checkpoints.reached(step + 1, parameters, optimiser)
            progress((step + 1) / self.steps)

    def _share_of_rate(self, step: int) -> float:
        done = step / max(self.steps, 1)
        return 0.1**done if self.adam_rate else min(1.0, 2.5 * (1 - done))
