"""Gradient descent, for either stage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from sartor.gradients import gradients_of
from sartor.stepping import Stepper
from sartor_reconstruction.checkpoints import Checkpoints

MOMENTUM, ADAM_DECAYS = 0.7, (0.9, 0.999)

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
        self.follow(parameters, (gradients_of(loss, parameters) for loss in losses), progress, checkpoints)

    def follow(
        self,
        parameters: Sequence[Tensor],
        gradients: Iterator[list[Tensor]],
        progress: Progress,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        stepper = Stepper(parameters, *ADAM_DECAYS) if self.adam_rate else Stepper(parameters, MOMENTUM)
        for step in range(checkpoints.begin(stepper.state) if checkpoints else 0, self.steps):
            stepper.step(next(gradients), (self.adam_rate or 1.0) * self._share_of_rate(step))
            if checkpoints:
                checkpoints.reached(step + 1, stepper.state)
            progress((step + 1) / self.steps)

    def _share_of_rate(self, step: int) -> float:
        done = step / max(self.steps, 1)
        return 0.1**done if self.adam_rate else min(1.0, 2.5 * (1 - done))
