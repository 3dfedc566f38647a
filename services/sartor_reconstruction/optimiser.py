"""The one optimiser, for any surfaces under any loss terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sartor.rendering.topology import Topology
from sartor_reconstruction.losses import Term
from sartor_reconstruction.surfaces.surface import Figure, Surface

MOMENTUM = 0.7

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Descent:
    """By default plain momentum: in a few steps, Adam would move unseen cloth as fast as what the photo pulls on."""

    steps: int
    adam_rate: float | None = None  # falls to a tenth, as in DeClotH

    def run(self, parameters: Sequence[Tensor], losses: Iterator[Tensor], progress: Progress) -> None:
        optimiser: torch.optim.Optimizer
        if self.adam_rate:
            optimiser = torch.optim.Adam(parameters, self.adam_rate, fused=True)
        else:
            optimiser = torch.optim.SGD(parameters, 1.0, momentum=MOMENTUM, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, self._share_of_rate)
        for step in range(self.steps):
            optimiser.zero_grad()
            next(losses).backward()
            optimiser.step()
            schedule.step()
            progress((step + 1) / self.steps)

    def _share_of_rate(self, step: int) -> float:
        done = step / max(self.steps, 1)
        return 0.1**done if self.adam_rate else min(1.0, 2.5 * (1 - done))


def optimise(
    surfaces: Sequence[Surface],
    terms: Sequence[Term],
    descent: Descent,
    progress: Progress,
    others: Sequence[Tensor] = (),
) -> None:
    """`others` are parameters of the terms themselves."""

    def losses() -> Iterator[Tensor]:
        figure = None
        while True:
            meshes = [surface.mesh() for surface in surfaces]
            if figure and all(x.faces is y.faces for x, y in zip(meshes, figure.meshes, strict=True)):
                topology = figure.topology
            else:
                topology = Topology.stacking([x.faces for x in meshes], [len(x.posed) for x in meshes])
            figure = Figure(meshes, torch.cat([mesh.posed for mesh in meshes]), topology)
            yield torch.stack([*(term(figure) for term in terms), *(mesh.strain for mesh in meshes)]).sum()

    descent.run([*others, *(x for surface in surfaces for x in surface.parameters)], losses(), progress)
