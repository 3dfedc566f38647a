"""The templates stage: a posed body in parametric garments that match one observation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from sartor.body.model import BodyModel
from sartor.categories import Category
from sartor.contact.resolving import nested, untangled
from sartor.garments.parameters import POCKETS, Values
from sartor.garments.tailor import Tailor
from sartor.observation import Observation
from sartor.options import Preset, ReconstructionOptions
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.threads import in_parallel
from sartor_templates.cut_fit import fit_cuts
from sartor_templates.figure import Figure
from sartor_templates.hands import pockets, with_hands_on_skin
from sartor_templates.keypoint_fit import KeypointFit
from sartor_templates.silhouette_fit import fit_silhouettes
from sartor_templates.wardrobe import check_worn, expected, layers_of

USUAL_FOCAL_LENGTH = 1.6  # times the photo's longer side: a 58 mm lens


@dataclass(frozen=True)
class Effort:
    rounds: tuple[int, ...]  # steps of the silhouette fit, each after a fit of the cuts
    thorough: bool  # nests the layers before each round, and fits the cuts once more at the end
    contact_rounds: int


_FULL = Effort((35, 35), thorough=True, contact_rounds=8)
EFFORTS = {
    Preset.PREVIEW: Effort((14,), thorough=False, contact_rounds=2),
    Preset.STANDARD: _FULL,
    Preset.PAPER: _FULL,
}


def fit_templates(
    body: BodyModel,
    observation: Observation,
    options: ReconstructionOptions,
    device: str,
    progress: Callable[[float], None] = lambda done: None,
) -> Outfit:
    """The outfit is untextured, free of penetration, and at the body model's standard height."""
    check_worn(options.only, observation.worn)
    width, height = observation.photo_size.tolist()
    focal = float(observation.focal_length[0]) or USUAL_FOCAL_LENGTH * max(width, height)
    camera, effort = Camera.centred(np.eye(4), focal, width, height), EFFORTS[options.preset]

    def dress(figure: Figure, garments: dict[Category, Values], *, last: bool = False) -> tuple[Outfit, Tailor]:
        tailor = Tailor(body, figure.shape.numpy())
        bare = figure.wearing((tailor.bare(),), camera)
        if effort.thorough or not last:
            garments = fit_cuts(tailor, bare, observation, garments)
        for side, category in pockets(bare, observation).items():
            if not any(POCKETS[side] in values for values in garments.values()):
                garments[category][POCKETS[side]] = 1.0
        layers = (tailor.bare(), *in_parallel(partial(tailor.garment, unwrapped=last), garments, garments.values()))
        return figure.wearing(layers, camera), tailor

    keypoints = KeypointFit(body, with_hands_on_skin(observation), camera)
    figure = keypoints.solve()
    layers = layers_of(figure.wearing((Tailor(body, figure.shape.numpy()).bare(),), camera), observation)
    garments = {category: expected(category, observation) for category in layers}
    steps_done, all_steps = count(), sum(effort.rounds) + 2 * len(effort.rounds)

    def step() -> None:
        progress(next(steps_done) / all_steps)

    for steps in effort.rounds:
        step()
        outfit, tailor = dress(figure, garments)
        step()
        figure, garments = fit_silhouettes(
            figure,
            nested(outfit, rounds=2) if effort.thorough else outfit,
            tailor,
            keypoints,
            observation,
            camera,
            steps,
            device,
            step,
        )
    return untangled(dress(figure, garments, last=True)[0], effort.contact_rounds).grounded()
