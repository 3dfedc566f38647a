"""Gradient steps by torch's functional optimisers. Its classes import its compiler, which takes over a second."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd


class Stepper:
    """Adam with two decays, and plain momentum with one."""

    def __init__(self, parameters: Sequence[Tensor], *decays: float) -> None:
        self.parameters, self._decays = list(parameters), decays
        self._moments = [[torch.zeros_like(x) for x in parameters] for _ in decays]
        self._counts = [x.new_zeros(()) for x in parameters]

    @property
    def state(self) -> list[Tensor]:
        """All that a step changes, in place."""
        return [x.detach() for group in (self.parameters, *self._moments, self._counts) for x in group]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        values = [x.detach() for x in self.parameters]
        if len(self._decays) == 1:
            sgd(
                values, gradients, [*self._moments[0]], fused=True, lr=rate, momentum=self._decays[0],
                dampening=0, nesterov=False, weight_decay=0, maximize=False,
            )  # fmt: skip
        else:
            (means, squares), (first, second) = self._moments, self._decays
            adam(
                values, gradients, means, squares, [], self._counts, fused=True, lr=rate, beta1=first, beta2=second,
                eps=1e-8, amsgrad=False, weight_decay=0, maximize=False,
            )  # fmt: skip
