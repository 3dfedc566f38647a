"""The one optimiser, for any surfaces under any loss terms."""

from collections.abc import Callable, Sequence

import torch

from sartor_reconstruction.losses import Term
from sartor_reconstruction.surfaces import Surface

MOMENTUM = 0.7


def optimise(surfaces: Sequence[Surface], terms: Sequence[Term], steps: int, progress: Callable[[float], None]) -> None:
    """Plain momentum rather than Adam, which would move unseen cloth as fast as cloth that the photo pulls on."""
    optimiser = torch.optim.SGD([x for surface in surfaces for x in surface.parameters], 1.0, momentum=MOMENTUM)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1.0, 2.5 * (1 - step / max(steps, 1))))
    for step in range(steps):
        meshes = [surface.mesh() for surface in surfaces]
        optimiser.zero_grad()
        torch.stack([*(term(meshes) for term in terms), *(mesh.strain for mesh in meshes)]).sum().backward()
        optimiser.step()
        schedule.step()
        progress((step + 1) / steps)
