"""The geometry stage: template surfaces, and then DMTet for the layers that are free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sartor.categories import Category
from sartor.contact.resolving import untangled
from sartor.outfit import Layer, Outfit
from sartor.threads import in_parallel
from sartor_reconstruction import losses
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Descent, Progress
from sartor_reconstruction.evidence import Evidence
from sartor_reconstruction.optimiser import optimise
from sartor_reconstruction.priors import PriorsFactory
from sartor_reconstruction.schedules import Schedule
from sartor_reconstruction.surfaces.dmtet import DmtetSurface
from sartor_reconstruction.surfaces.hoods import with_hood
from sartor_reconstruction.surfaces.surface import FixedSurface, Surface
from sartor_reconstruction.surfaces.template import TemplateSurface


@dataclass(frozen=True)
class GeometryStage:
    evidence: Evidence
    schedule: Schedule
    priors: PriorsFactory
    random: np.random.Generator
    device: str
    checkpoints: Checkpoints | None = None

    def run(self, outfit: Outfit, progress: Progress) -> Outfit:
        schedule = self.schedule
        if schedule.hoods and (garment := self.evidence.hooded(outfit)):
            outfit, schedule = with_hood(outfit, garment), replace(schedule, free=schedule.free | {garment.category})
        any_free = any(layer.category in schedule.free for layer in outfit.layers)
        share = schedule.template.steps / max(schedule.template.steps + any_free * schedule.dmtet.steps, 1)
        if schedule.template.steps:
            surfaces = in_parallel(partial(self._first_surface, outfit), outfit.layers)
            outfit = self._optimised(outfit, surfaces, schedule, schedule.template, lambda done: progress(share * done))
        if any_free:
            surfaces = in_parallel(
                partial(self._second_surface, outfit, schedule), outfit.layers, self.random.spawn(len(outfit.layers))
            )
            fine = replace(schedule, coarse_steps=0)
            outfit = self._optimised(outfit, surfaces, fine, fine.dmtet, lambda x: progress(share + (1 - share) * x))
        return untangled(outfit, schedule.contact_rounds)

    def _first_surface(self, outfit: Outfit, layer: Layer) -> Surface:
        moves = self.schedule.moves_body or layer.category is not Category.BODY
        return (TemplateSurface if moves else FixedSurface)(outfit, layer, self.device)

    def _second_surface(self, outfit: Outfit, schedule: Schedule, layer: Layer, random: np.random.Generator) -> Surface:
        if layer.category in schedule.free:
            return DmtetSurface(outfit, layer, schedule.levels, random, self.device)
        return FixedSurface(outfit, layer, self.device)

    def _optimised(
        self, start: Outfit, surfaces: Sequence[Surface], schedule: Schedule, descent: Descent, progress: Progress
    ) -> Outfit:
        device = self.device
        moving = [number for number, surface in enumerate(surfaces) if surface.parameters]
        terms = [*self.evidence.terms(start, moving, schedule, device), losses.penetration(start)]
        if weights := {k: x for k in moving if (x := schedule.cloth_template if k else schedule.body_template)}:
            terms.append(losses.template(start, weights, schedule.template_every, self.random, device))
        background = []
        if schedule.guided:
            priors = self.priors(start, schedule, self.random, device, normals=True)
            terms, background = [*terms, losses.prior(start, priors, device)], priors.parameters
        optimise(surfaces, terms, descent, progress, background, self.checkpoints)
        return replace(start, layers=tuple(in_parallel(lambda surface: surface.layer(), surfaces)))
