"""The reconstruction stage: geometry, then texture."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sartor.categories import Category
from sartor.contact.resolving import untangled
from sartor.formats.photo import Photo
from sartor.observation import Observation
from sartor.options import Preset, ReconstructionOptions
from sartor.outfit import Outfit
from sartor_reconstruction import losses
from sartor_reconstruction.optimiser import optimise
from sartor_reconstruction.surfaces import TemplateSurface
from sartor_reconstruction.texture.baking import baked
from sartor_reconstruction.texture.projection import Projector

GEOMETRY_SHARE = 0.7  # of the progress


@dataclass(frozen=True)
class Schedule:
    steps: int
    size: int  # pixels
    contact_rounds: int
    cloth_template: float = 0.1  # this and the next two weigh terms of the loss against the silhouette
    body_template: float = 0.1
    normals: float = 1.5


SCHEDULES = {Preset.PREVIEW: Schedule(16, 448, 6), Preset.STANDARD: Schedule(64, 768, 12)}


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
    random, schedule = np.random.default_rng(options.seed), schedule or SCHEDULES[options.preset]
    outfit = refined(templates, observation, schedule, random, device, lambda done: progress(GEOMETRY_SHARE * done))
    projector = Projector(photo, observation, outfit)
    kept = [x for x in outfit.layers if x.category in (Category.BODY, *options.only) or not options.only]
    layers = []
    for layer in kept:
        layers.append(baked(layer, projector, random))
        progress(GEOMETRY_SHARE + (1 - GEOMETRY_SHARE) * len(layers) / len(kept))
    outfit = replace(outfit, layers=tuple(layers)).grounded()
    return outfit.scaled(options.height_m / outfit.height_m) if options.height_m else outfit


def refined(
    templates: Outfit,
    observation: Observation,
    schedule: Schedule,
    random: np.random.Generator,
    device: str,
    progress: Callable[[float], None],
) -> Outfit:
    surfaces = [TemplateSurface(layer, templates.skinning(layer), device) for layer in templates.layers]
    terms = [
        losses.silhouette(templates, observation, schedule.size, device),
        losses.penetration(templates),
    ]
    for number in range(len(surfaces)):
        weight = schedule.cloth_template if number else schedule.body_template
        terms.append(losses.template(templates, number, weight, random, device))
    if observation.normals is not None:
        terms.append(losses.normals(templates, observation, schedule.normals, device))
    optimise(surfaces, terms, schedule.steps, progress)
    return untangled(replace(templates, layers=tuple(x.layer() for x in surfaces)), schedule.contact_rounds)
