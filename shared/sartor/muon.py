"""Muon (Jordan et al. 2024) for a network's inner weights and Adam for the rest, for short trainings."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

NARROWEST = 32  # a weight with fewer inputs or outputs is the network's first or last


class ConvolutionMuon(torch.optim.Muon):
    """Torch's takes only matrices, so it is given a flat view of each weight."""

    def __init__(self, weights: list[Tensor], rate: float) -> None:
        self._pairs = [(weight, _flat(weight.detach())) for weight in weights]
        super().__init__([flat for _, flat in self._pairs], rate, weight_decay=0.01, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        for weight, flat in self._pairs:
            flat.grad = None if weight.grad is None else _flat(weight.grad)
        return super().step(closure)  # type: ignore[no-untyped-call]


def muon_and_adam(parameters: Iterable[Tensor], rate: float) -> list[torch.optim.Optimizer]:
    """The parameters must be on their device already. Clear their gradients through the network."""
    groups: tuple[list[Tensor], list[Tensor]] = [], []
    for parameter in parameters:
        groups[parameter.ndim > 1 and min(parameter.shape[:2]) >= NARROWEST].append(parameter)
    return [torch.optim.Adam(groups[False], rate, (0.9, 0.99), fused=True), ConvolutionMuon(groups[True], rate)]


def _flat(weight: Tensor) -> Tensor:
    """In the order of its memory, which a gradient shares."""
    return weight.as_strided((len(weight), weight[0].numel()), (weight[0].numel(), 1))
