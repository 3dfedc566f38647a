"""What reconstruction asks of its input, and a photo's answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from sartor.categories import CLOTH, Category
from sartor.garments.blanks import arm_share
from sartor.images import nearest_known
from sartor.observation import UNKNOWN, Observation
from sartor.outfit import Layer, Outfit, joined
from sartor.rendering.views import View
from sartor_reconstruction import losses
from sartor_reconstruction.schedules import Schedule
from sartor_reconstruction.surfaces.hoods import hooded_garment
from sartor_reconstruction.texture.baking import Painter
from sartor_reconstruction.texture.projection import Projector

LEGWEAR = (Category.PANTS, Category.SKIRT, Category.SHOES, Category.HOSIERY)
ARM_MARGIN = 3.7  # pixels


@runtime_checkable
class Evidence(Protocol):
    def adapted(self, schedule: Schedule) -> Schedule: ...

    def hooded(self, outfit: Outfit) -> Layer | None:
        """The garment whose hood is up."""

    def terms(self, start: Outfit, moving: Sequence[int], schedule: Schedule, device: str) -> list[losses.Term]:
        """Those that draw the layers of these numbers to the input."""

    def painter(self, outfit: Outfit) -> Painter: ...

    def sized(self, outfit: Outfit) -> Outfit:
        """At the person's height, as far as the input tells it."""


@dataclass(frozen=True)
class PhotoEvidence:
    observation: Observation

    def adapted(self, schedule: Schedule) -> Schedule:
        return schedule

    def hooded(self, outfit: Outfit) -> Layer | None:
        return hooded_garment(outfit, self.observation)

    def terms(self, start: Outfit, moving: Sequence[int], schedule: Schedule, device: str) -> list[losses.Term]:
        terms = [
            losses.silhouette(
                start, without_legwear_on_arms(self.observation, start), schedule.size, schedule.coarse_steps, device
            )
        ]
        if self.observation.normals is not None and any(start.layers[x].category in CLOTH for x in moving):
            terms.append(losses.normals(start, self.observation, schedule.normals, schedule.size, device))
        return terms

    def painter(self, outfit: Outfit) -> Projector:
        return Projector(self.observation, outfit)

    def sized(self, outfit: Outfit) -> Outfit:
        return outfit


def without_legwear_on_arms(observation: Observation, outfit: Outfit) -> Observation:
    """A sleeve beside dark trousers is often labelled as them, and they would grow over the arm."""
    camera = outfit.camera.cropped(observation.box, observation.labels.shape[::-1])
    screen = camera.pixels(np.vstack([outfit.posed(layer) for layer in outfit.layers]))
    view, weights = (
        View.of(screen, joined(outfit.layers)[0], camera.size),
        np.vstack([x.weights for x in outfit.layers]),
    )
    arms = view.picture(view.at(arm_share(weights)) > 0.5)
    doubted = np.isin(observation.labels, LEGWEAR) & (nearest_known(arms)[0] < ARM_MARGIN)
    return replace(observation, labels=np.where(doubted, UNKNOWN, observation.labels).astype(np.uint8))
