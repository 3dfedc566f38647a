"""Trains the garment parser on labelled photos, and on synthetic people."""

from __future__ import annotations

import random
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from sartor.categories import Category
from sartor_perception.backbone import Backbone
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.layers import save_head
from sartor_perception.models import DINOV2
from sartor_perception.network import CLASSES, INPUT_SIZES, ParserHead
from sartor_perception.training.augmentation import augment
from sartor_perception.training.batches import BACKDROP, Batches
from sartor_perception.training.loop import minimise
from sartor_perception.training.loss import ParserLoss
from sartor_perception.training.synthetic import ROUNDS, synthetic_views
from sartor_perception.training.views import GROUP, View, shuffled_batches, store_views

if TYPE_CHECKING:
    from sartor.settings import Settings

SIZE_ODDS = (0.8, 0.12, 0.08)
PHOTO_ROUNDS = 2  # views of each photo


def train_parser(
    data: Path,
    output: Path,
    work: Path,
    settings: Settings,
    *,
    synthetic: Path | None = None,
    steps: int = 1800,
    batch_size: int = 8,
    seed: int = 0,
) -> None:
    """Writes weights for `Settings.parser_weights`. The defaults made the shipped ones. `work` holds the features."""
    labelled, device = LabelledPhotos(data), torch.device(settings.device)
    backbone, batches = Backbone(DINOV2.fetch(settings.cache), device), Batches(labelled, labelled.photos, device)
    views = store_views(_photo_views(batches, seed), backbone, work, "photo")
    if synthetic:
        views += store_views(synthetic_views(synthetic, ROUNDS, seed, device), backbone, work, "synthetic")
    # Each category is one more style, for synthetic people.
    allowed = torch.cat([batches.allowed, torch.eye(len(Category), CLASSES, dtype=torch.bool, device=device)])

    def labelled_by_style(view: View) -> View:
        if "categories" in view:
            view["styles"] = torch.where(
                view["categories"] > 0, view["categories"] + len(batches.allowed) - 1, BACKDROP
            )
        return {name: view[name] for name in ("image", "patches", "summary", "styles")}

    head = ParserHead(backbone.channels)
    minimise(
        ParserLoss(head, allowed), shuffled_batches(views, batch_size, device, seed, labelled_by_style), steps, device
    )
    save_head(head, output)


def _photo_views(batches: Batches, seed: int) -> Iterator[View]:
    torch.manual_seed(seed)
    sizes, class_of_style = random.Random(seed), batches.allowed.int().argmax(dim=1)
    for _ in range(PHOTO_ROUNDS):
        for photos in torch.randperm(batches.count).to(class_of_style.device).split(GROUP):
            batch = augment(batches.cut(photos, *sizes.choices(INPUT_SIZES, SIZE_ODDS)), class_of_style)
            yield {"image": batch.image, "styles": batch.styles.byte()}
