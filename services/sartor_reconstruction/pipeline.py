"""The reconstruction stage: geometry, then texture."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from sartor.categories import Category
from sartor.guidance.queries import Guide
from sartor.options import HeightSource, ReconstructionOptions
from sartor.outfit import Layer, Outfit
from sartor.settings import Settings
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Progress
from sartor_reconstruction.distillation import Distillation, PriorsFactory
from sartor_reconstruction.evidence import Evidence
from sartor_reconstruction.geometry import GeometryStage
from sartor_reconstruction.schedules import Schedule, schedule_of
from sartor_reconstruction.texture.baking import baked
from sartor_reconstruction.texture.neural import NeuralTexture
from sartor_reconstruction.texture.perceptual import Perceptual, load_perceptual
from sartor_reconstruction.texture.projection import Projector

GEOMETRY_SHARE, BAKING_SHARE, NEURAL_SHARE = 0.7, 0.15, 0.15  # of the progress


@dataclass(frozen=True)
class Reconstructor:
    device: str
    priors: PriorsFactory
    perceptual: Callable[[], Perceptual]  # called only for a neural texture

    @classmethod
    def of(cls, settings: Settings, guide: Guide) -> "Reconstructor":
        return cls(settings.device, partial(Distillation, guide), cache(partial(load_perceptual, settings)))

    def reconstruct(
        self,
        evidence: Evidence,
        templates: Outfit,
        options: ReconstructionOptions,
        progress: Progress = lambda done: None,
        schedule: Schedule | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Outfit:
        """`schedule` replaces the one that the options ask for."""
        random, schedule = np.random.default_rng(options.seed), evidence.adapted(schedule or schedule_of(options))
        if checkpoints:
            checkpoints.random = random
        perceptual = self.perceptual() if schedule.texture.steps else None  # first, in case it is missing
        geometry = GeometryStage(evidence, schedule, self.priors, random, self.device, checkpoints)
        outfit = geometry.run(templates, lambda done: progress(GEOMETRY_SHARE * done))
        progress(GEOMETRY_SHARE)
        projector, layers = evidence.painter(outfit), list[Layer]()
        kept = (Category.BODY, *options.only) if options.only else tuple(Category)
        for layer in outfit.layers:
            progress(GEOMETRY_SHARE + BAKING_SHARE * len(layers) / len(outfit.layers))
            layers.append(baked(layer, projector, random) if perceptual or layer.category in kept else layer)
        outfit = replace(outfit, layers=tuple(layers))
        if perceptual and isinstance(projector, Projector):
            priors = self.priors(outfit, schedule, random, self.device, normals=False) if schedule.guided else None
            outfit = NeuralTexture(outfit, projector, random, self.device).fit(
                schedule.texture,
                perceptual,
                priors,
                lambda done: progress(1 - NEURAL_SHARE * (1 - done)),
                checkpoints,
            )
        outfit = replace(outfit, layers=tuple(x for x in outfit.layers if x.category in kept)).grounded()
        if options.height_m:
            return replace(outfit.scaled(options.height_m / outfit.height_m), height_source=HeightSource.GIVEN)
        return evidence.sized(outfit)
