"""The reconstruction stage: geometry, then texture."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from sartor.categories import Category
from sartor.options import HeightSource, ReconstructionOptions
from sartor.outfit import Layer, Outfit
from sartor.threads import in_parallel
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Progress
from sartor_reconstruction.evidence import Evidence
from sartor_reconstruction.geometry import GeometryStage
from sartor_reconstruction.priors import PriorsFactory
from sartor_reconstruction.schedules import Schedule, schedule_of
from sartor_reconstruction.texture.baking import Perceptual, baked
from sartor_reconstruction.texture.projection import Projector

GEOMETRY_SHARE, BAKING_SHARE, NEURAL_SHARE = 0.7, 0.15, 0.15  # of the progress


@dataclass(frozen=True)
class Reconstructor:
    device: str
    priors: PriorsFactory
    perceptual: Callable[[], Perceptual]  # called only for a neural texture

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
        projector, begun = evidence.painter(outfit), count()
        kept = (Category.BODY, *options.only) if options.only else tuple(Category)

        def textured(layer: Layer, own: np.random.Generator, total: int = len(outfit.layers)) -> Layer:
            progress(GEOMETRY_SHARE + BAKING_SHARE * next(begun) / total)
            return baked(layer, projector, own) if perceptual or layer.category in kept else layer

        # From the outside in, so that the largest are not left for last.
        layers = in_parallel(textured, outfit.layers[::-1], random.spawn(len(outfit.layers)))
        outfit = replace(outfit, layers=tuple(layers[::-1]))
        if perceptual and isinstance(projector, Projector):
            from sartor_reconstruction.texture.neural import NeuralTexture  # the core needs none of its libraries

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
