"""The geometry stage: template surfaces, and then DMTet for the layers that are free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sartor.categories import CLOTH
from sartor.contact.resolving import untangled
from sartor.observation import Observation
from sartor.outfit import Outfit
from sartor_reconstruction import losses
from sartor_reconstruction.optimiser import Descent, Progress, optimise
from sartor_reconstruction.schedules import Schedule
from sartor_reconstruction.surfaces.dmtet import DmtetSurface
from sartor_reconstruction.surfaces.surface import FixedSurface, Surface
from sartor_reconstruction.surfaces.template import TemplateSurface


@dataclass(frozen=True)
class GeometryStage:
    observation: Observation
    schedule: Schedule
    random: np.random.Generator
    device: str

    def run(self, outfit: Outfit, progress: Progress) -> Outfit:
        schedule, device = self.schedule, self.device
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
            outfit = self._optimised(
                outfit, surfaces, schedule.dmtet, lambda done: progress(share + (1 - share) * done)
            )
        return untangled(outfit, schedule.contact_rounds)

    def _optimised(self, start: Outfit, surfaces: Sequence[Surface], descent: Descent, progress: Progress) -> Outfit:
        schedule, device = self.schedule, self.device
        moving = [number for number, surface in enumerate(surfaces) if surface.parameters]
        terms = [losses.silhouette(start, self.observation, schedule.size, device), losses.penetration(start)]
        for number in moving:
            weight = schedule.cloth_template if number else schedule.body_template
            terms.append(losses.template(start, number, weight, self.random, device))
        if self.observation.normals is not None and any(start.layers[x].category in CLOTH for x in moving):
            terms.append(losses.normals(start, self.observation, schedule.normals, device))
        optimise(surfaces, terms, descent, progress)
        return replace(start, layers=tuple(surface.layer() for surface in surfaces))
