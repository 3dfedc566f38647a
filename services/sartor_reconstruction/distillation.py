"""Score distillation, equations 3 to 7 of DeClotH, for either stage."""

from itertools import cycle

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.guidance.queries import Guide, Model, Query
from sartor.guidance.shots import Shot, Shots
from sartor.outfit import Outfit
from sartor_reconstruction.priors import Draw
from sartor_reconstruction.schedules import Schedule

FULL_SIZE, COMPACT_SIZE = 512, 128
BACKGROUND_UNITS, BACKGROUND_START = 16, 3.0  # the logit of nearly white


class Distillation:
    """Conditions and prompts come from `templates`. The garments take turns, one a step."""

    def __init__(
        self,
        guide: Guide,
        templates: Outfit,
        schedule: Schedule,
        random: np.random.Generator,
        device: str,
        *,
        normals: bool,
    ) -> None:
        self._guide, self._schedule, self._random = guide, schedule, random
        self._shots = Shots(templates, FULL_SIZE if schedule.full_priors else COMPACT_SIZE, normals=normals)
        self._garments = cycle(self._shots.garments)
        # Two layers from the camera's direction to the background's colour.
        layers = random.normal(0, 0.5, (BACKGROUND_UNITS, 4)), np.zeros((3, BACKGROUND_UNITS))
        self.parameters = [torch.tensor(x, dtype=torch.float32, device=device, requires_grad=True) for x in layers]

    def loss(self, draw: Draw) -> Float[Tensor, ""]:
        """Each picture's gradient is scaled to a mean square of 1, so that a weight means the same for any model."""
        schedule, shots = self._schedule, []
        if schedule.cloth_prior:
            shots.append(self._shots.garment(next(self._garments), self._random))
        if schedule.human_prior:
            shots += [self._shots.human(self._random, dressed=dressed) for dressed in (False, True)]
        pictures = [draw(shot.layers, shot.camera, self._background(shot)) for shot in shots]
        terms = []
        for shot, picture, gradient in zip(
            shots, pictures, self._guide(list(map(self._query, shots, pictures))), strict=True
        ):
            weight = (schedule.cloth_prior if shot.cloth else schedule.human_prior) * shot.pixel_area
            terms.append(
                weight * (picture * picture.new_tensor(gradient / (np.sqrt(np.mean(gradient**2)) + 1e-12))).sum()
            )
        return torch.stack(terms).sum()

    def _background(self, shot: Shot) -> Float[Tensor, "3"]:
        first, second = self.parameters
        return (
            BACKGROUND_START + second @ (first @ first.new_tensor([*shot.camera.to_world[:3, 2], 1])).relu()
        ).sigmoid()

    def _query(self, shot: Shot, picture: Float[Tensor, "S S 3"]) -> Query:
        model, pixels = Model.of(cloth=shot.cloth, full=self._schedule.full_priors), picture.detach().clamp(0, 1)
        return Query(model, pixels.cpu().numpy(), shot.condition, shot.prompt, int(self._random.integers(2**31)))
