"""Trains the head for front and back normals on synthetic people."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from sartor_perception.backbone import STRIDE, Backbone
from sartor_perception.layers import save_head
from sartor_perception.models import DINOV2
from sartor_perception.network import NormalsHead
from sartor_perception.training.loop import minimise
from sartor_perception.training.synthetic import ROUNDS, synthetic_views
from sartor_perception.training.views import View, features_of, random_crops, shuffled_batches, store_views

if TYPE_CHECKING:
    from sartor.settings import Settings


def train_normals(
    synthetic: Path,
    output: Path,
    work: Path,
    settings: Settings,
    *,
    steps: int = 1100,
    batch_size: int = 8,
    seed: int = 0,
) -> None:
    """Writes weights for `Settings.normals_weights`. The defaults made the shipped ones. `work` holds the features."""
    device = torch.device(settings.device)
    backbone = Backbone(DINOV2.fetch(settings.cache), device)
    torch.manual_seed(seed)
    views = store_views(synthetic_views(synthetic, ROUNDS, seed, device), backbone, work, "synthetic")
    head = NormalsHead(backbone.channels)
    minimise(NormalsLoss(head), shuffled_batches(views, batch_size, device, seed), steps, device)
    save_head(head, output)


class NormalsLoss(nn.Module):
    def __init__(self, head: NormalsHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, view: View) -> Float[Tensor, ""]:
        features, person = features_of(view), view["categories"][:, None] > 0
        context = self.head.context(features)
        sparse = (slice(None), slice(None), *[slice(STRIDE // 2, None, STRIDE)] * 2)
        coarse = _error(self.head.decoder.coarse(context).float(), view["normals"][sparse], person[sparse])
        context, image, truth, person = random_crops(
            context, person[sparse][:, 0], features.image, view["normals"].float(), person
        )
        fine = _error(self.head.decoder(context, image), F.avg_pool2d(truth, 2), person[..., ::2, ::2])
        return fine + 0.3 * coarse


def _error(guess: Tensor, truth: Tensor, person: Tensor) -> Tensor:
    """The distance between the vectors, not its square: a median keeps creases that a mean would blur."""
    distance = ((guess - truth).unflatten(1, (2, 3)).square().sum(2) + 1e-4).sqrt()
    return ((distance[:, :1] + 0.5 * distance[:, 1:]) * person).sum() / person.sum().clamp(min=1)
