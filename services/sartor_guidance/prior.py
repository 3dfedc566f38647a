"""What the scorer and the trainer need of a conditional diffusion model of either size."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers import DDIMScheduler
from jaxtyping import Float, Int
from torch import Tensor, nn

Pictures = Float[Tensor, "B 3 S S"]  # from 0 to 1
Latents = Float[Tensor, "B C h h"]


class Prior(nn.Module, ABC):
    """Calling it predicts the noise or the clean sample, as its scheduler's `prediction_type` says."""

    size: int  # pixels a side
    scheduler: DDIMScheduler
    distillation_scale: float  # of classifier-free guidance; these two differ, as in DreamFusion
    sampling_scale: float

    @abstractmethod
    def encode(self, pictures: Pictures) -> Latents: ...

    @abstractmethod
    def decode(self, latents: Latents) -> Pictures: ...

    @abstractmethod
    def embed(self, prompts: Sequence[str]) -> Float[Tensor, "B *E"]: ...

    @abstractmethod
    def forward(
        self, noisy: Latents, steps: Int[Tensor, " B"], conditions: Pictures, prompts: Float[Tensor, "B *E"]
    ) -> Latents: ...

    @abstractmethod
    def trained_parts(self) -> list[nn.Module]: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @property
    def weight(self) -> Tensor:
        """Any one of its own, for the device and the precision."""
        return next(self.parameters())


def as_pictures(images: Tensor, size: int) -> Pictures:
    """From (B, H, W, 3)."""
    return torch.nn.functional.interpolate(images.permute(0, 3, 1, 2), (size, size), mode="area")
