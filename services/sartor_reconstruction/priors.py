"""What either stage asks of the diffusion priors."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float
from torch import Tensor

from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor_reconstruction.schedules import Schedule

# Draws the layers of these numbers on a background of this colour.
Draw = Callable[[Sequence[int], Camera, Float[Tensor, "3"]], Float[Tensor, "S S 3"]]


@runtime_checkable
class Priors(Protocol):
    parameters: list[Tensor]

    def loss(self, draw: Draw) -> Float[Tensor, ""]: ...


@runtime_checkable
class PriorsFactory(Protocol):
    def __call__(
        self, templates: Outfit, schedule: Schedule, random: np.random.Generator, device: str, *, normals: bool
    ) -> Priors: ...
