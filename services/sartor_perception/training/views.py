"""Augmented views with their features, kept in memory: the backbone is frozen, so it need see each only once."""

from __future__ import annotations

import logging
import random
from collections import defaultdict

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sartor_perception.backbone import Backbone
from sartor_perception.network import INPUT_SIZES
from sartor_perception.training.augmentation import augment, into_the_street
from sartor_perception.training.batches import FIRST_CATEGORY, Batch, Batches
from sartor_perception.training.synthetic import SyntheticPeople

View = dict[str, Tensor]  # the first axis is the batch
SIZE_ODDS = (0.8, 0.12, 0.08)
GROUP = 4  # views made together
CROP = 8  # patches a side

log = logging.getLogger(__name__)


class Views:
    def __init__(self, backbone: Backbone, seed: int) -> None:
        self._backbone, self._random = backbone, random.Random(seed)
        self._street: dict[tuple[int, int], list[View]] = defaultdict(list)
        self._made: dict[tuple[int, int], list[View]] = defaultdict(list)

    def add_photos(self, photos: Batches, class_of_style: Int[Tensor, "styles"]) -> None:
        """One more view of each."""
        for indices in photos.shuffled().split(GROUP):
            size = self._size()
            self._street[size] += self._seen(augment(photos.cut(indices, size), class_of_style), {})
        log.info("%d views of photos", sum(map(len, self._street.values())))

    def add_people(self, people: SyntheticPeople, photos: Batches, class_of_style: Int[Tensor, "styles"]) -> None:
        for indices in people.shuffled().split(GROUP):
            size = self._size()
            (batch, truth), street = people.batch(indices, size), photos.cut(photos.shuffled()[:GROUP], size)
            batch = into_the_street(batch, street, photos.scenery(len(indices), size), class_of_style)
            person = (batch.styles[:, None] >= FIRST_CATEGORY).float()
            surface = F.avg_pool2d(truth.surface * person, 2) / F.avg_pool2d(person, 2).clamp(min=0.25)
            self._made[size] += self._seen(batch, vars(truth) | {"surface": surface.half()})
        log.info("%d views of synthetic people", sum(map(len, self._made.values())))

    def batch(self, street: int, made: int) -> View:
        """Views of one size. The synthetic ones come last, and only they have a `Truth`."""
        sizes = [size for size in self._made if size in self._street]
        (size,) = self._random.choices(sizes, [len(self._made[size]) for size in sizes])
        views = self._random.choices(self._street[size], k=street) + self._random.choices(self._made[size], k=made)
        return {name: torch.stack([view[name] for view in views if name in view]) for name in views[-1]}

    def _size(self) -> tuple[int, int]:
        return self._random.choices(INPUT_SIZES, SIZE_ODDS)[0]

    @torch.no_grad()
    def _seen(self, batch: Batch, truth: View) -> list[View]:
        features = self._backbone(batch.image)
        group = truth | {
            "image": (255 * batch.image).round().byte(),
            "styles": batch.styles.byte(),
            "patches": features.patches.permute(0, 2, 3, 1).bfloat16(),
            "summary": features.summary.bfloat16(),
        }
        return [{name: x[row].clone() for name, x in group.items()} for row in range(len(batch.image))]


class Crops:
    """One square of each view, about some point of the person. The decoders learn as much from these, for less."""

    def __init__(self, context: Float[Tensor, "B C h w"], person: Bool[Tensor, "B y x"]) -> None:
        size = torch.tensor(context.shape[2:], device=context.device)
        chosen = (person.flatten(1) + 1e-3).multinomial(1)[:, 0]
        point = (
            torch.stack(torch.unravel_index(chosen, person.shape[1:]), 1) * size // size.new_tensor(person.shape[1:])
        )
        self._side, self._rows = min(CROP, *context.shape[2:]), context.shape[2]
        self._corners = torch.minimum((point - self._side // 2).clamp(min=0), size - self._side).tolist()

    def __call__(self, maps: Tensor) -> Tensor:
        """At any resolution, for the last views of the batch."""
        step = maps.shape[-2] // self._rows
        corners, side = self._corners[-len(maps) :], step * self._side
        return torch.stack(
            [
                x.narrow(-2, step * y0, side).narrow(-1, step * x0, side)
                for x, (y0, x0) in zip(maps, corners, strict=True)
            ]
        )
