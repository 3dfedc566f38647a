"""The reconstruction stage: geometry, then texture."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sartor.categories import Category
from sartor.formats.photo import Photo
from sartor.observation import Observation
from sartor.options import ReconstructionOptions
from sartor.outfit import Outfit
from sartor_reconstruction.geometry import GeometryStage
from sartor_reconstruction.schedules import Schedule, schedule_of
from sartor_reconstruction.texture.baking import baked
from sartor_reconstruction.texture.projection import Projector

GEOMETRY_SHARE = 0.7  # of the progress


def reconstruct(
    photo: Photo,
    observation: Observation,
    templates: Outfit,
    options: ReconstructionOptions,
    device: str,
    progress: Callable[[float], None],
    schedule: Schedule | None = None,
) -> Outfit:
    """`schedule` replaces the preset's."""
    random, schedule = np.random.default_rng(options.seed), schedule or schedule_of(options)
    outfit = GeometryStage(observation, schedule, random, device).run(
        templates, lambda done: progress(GEOMETRY_SHARE * done)
    )
    projector = Projector(photo, observation, outfit)
    kept = [x for x in outfit.layers if x.category in (Category.BODY, *options.only) or not options.only]
    layers = []
    for layer in kept:
        layers.append(baked(layer, projector, random))
        progress(GEOMETRY_SHARE + (1 - GEOMETRY_SHARE) * len(layers) / len(kept))
    outfit = replace(outfit, layers=tuple(layers)).grounded()
    return outfit.scaled(options.height_m / outfit.height_m) if options.height_m else outfit
