"""The geometry stage: template surfaces, and then DMTet for the layers that are free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sartor.categories import CLOTH, Category
from sartor.contact.resolving import untangled
from sartor.garments.blanks import arm_share
from sartor.observation import UNKNOWN, Observation
from sartor.outfit import Outfit, joined
from sartor.rendering.views import View
from sartor_reconstruction import losses
from sartor_reconstruction.descent import Descent, Progress
from sartor_reconstruction.distillation import PriorsFactory
from sartor_reconstruction.optimiser import optimise
from sartor_reconstruction.schedules import Schedule
from sartor_reconstruction.surfaces.dmtet import DmtetSurface
from sartor_reconstruction.surfaces.hoods import hooded_garment, with_hood
from sartor_reconstruction.surfaces.surface import FixedSurface, Surface
from sartor_reconstruction.surfaces.template import TemplateSurface

LEGWEAR = (Category.PANTS, Category.SKIRT, Category.SHOES, Category.HOSIERY)


@dataclass(frozen=True)
class GeometryStage:
    observation: Observation
    schedule: Schedule
    priors: PriorsFactory
    random: np.random.Generator
    device: str

    def run(self, outfit: Outfit, progress: Progress) -> Outfit:
        schedule, device = self.schedule, self.device
        if schedule.hoods and (garment := hooded_garment(outfit, self.observation)):
            outfit, schedule = with_hood(outfit, garment), replace(schedule, free=schedule.free | {garment.category})
        any_free = any(layer.category in schedule.free for layer in outfit.layers)
        share = schedule.template.steps / max(schedule.template.steps + any_free * schedule.dmtet.steps, 1)
        if schedule.template.steps:
            surfaces: list[Surface] = [TemplateSurface(outfit, layer, device) for layer in outfit.layers]
            outfit = self._optimised(outfit, surfaces, schedule.template, lambda done: progress(share * done))
        if any_free:
            surfaces = [
                DmtetSurface(outfit, layer, schedule.levels, self.random, device)
                if layer.category in schedule.free
                else FixedSurface(outfit, layer, device)
                for layer in outfit.layers
            ]
            outfit = self._optimised(outfit, surfaces, schedule.dmtet, lambda x: progress(share + (1 - share) * x))
        return untangled(outfit, schedule.contact_rounds)

    def _optimised(self, start: Outfit, surfaces: Sequence[Surface], descent: Descent, progress: Progress) -> Outfit:
        schedule, device = self.schedule, self.device
        moving = [number for number, surface in enumerate(surfaces) if surface.parameters]
        seen = without_legwear_on_arms(self.observation, start)
        terms = [losses.silhouette(start, seen, schedule.size, device), losses.penetration(start)]
        for number in moving:
            weight = schedule.cloth_template if number else schedule.body_template
            terms.append(losses.template(start, number, weight, self.random, device))
        if self.observation.normals is not None and any(start.layers[x].category in CLOTH for x in moving):
            terms.append(losses.normals(start, self.observation, schedule.normals, device))
        background = []
        if schedule.guided:
            priors = self.priors(start, schedule, self.random, device, normals=True)
            terms, background = [*terms, losses.prior(start, priors, device)], priors.parameters
        optimise(surfaces, terms, descent, progress, background)
        return replace(start, layers=tuple(surface.layer() for surface in surfaces))


def without_legwear_on_arms(observation: Observation, outfit: Outfit) -> Observation:
    """A sleeve beside dark trousers is often labelled as them, and they would grow over the arm."""
    camera = outfit.camera.cropped(observation.box, observation.labels.shape[::-1])
    screen = camera.pixels(np.vstack([outfit.posed(layer) for layer in outfit.layers]))
    view, weights = (
        View.of(screen, joined(outfit.layers)[0], camera.size),
        np.vstack([x.weights for x in outfit.layers]),
    )
    arms = view.picture((view.at(arm_share(weights)) > 0.5).astype(np.uint8))
    doubted = np.isin(observation.labels, LEGWEAR) & (cv2.dilate(arms, np.ones((7, 7))) > 0)
    return replace(observation, labels=np.where(doubted, UNKNOWN, observation.labels).astype(np.uint8))
