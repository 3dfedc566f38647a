"""DeClotH's table 3: reconstructs each photo with and without each SDS term, into a folder of GLB files for each."""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from sartor.body.loading import load_body
from sartor.devices import chosen_device
from sartor.formats.glb import write_glb
from sartor.formats.photo import read_photo
from sartor.guidance.queries import Model, Query
from sartor.guidance.shots import Shots
from sartor.options import Preset, ReconstructionOptions
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_perception.perceiver import Perceiver
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.loading import reconstructor_of
from sartor_reconstruction.schedules import ALL_DMTET, SCHEDULES
from sartor_templates.fitting import fit_templates

ROWS = {
    "neither": {},
    "cloth": {"cloth_prior": 1},
    "human": {"human_prior": 1},
    "both": {"cloth_prior": 1, "human_prior": 1},
    "back-view": {"cloth_prior": 1},
}
BACK_WEIGHT, BACK_NOISE = 10.0, 0.6  # the weight makes it count as the photo does


class BackView:
    """In place of SDS: ClothDiffusion redraws each garment from behind, once, and the garment is fitted to that."""

    def __init__(self, scorers, templates, schedule, random, device, normals):
        self.parameters, self._scorer, self._targets = [], scorers[Model.COMPACT_CLOTH], None
        shots = Shots(templates, 2 * self._scorer.prior.size, normals=normals)
        self._shots, self._white = (
            [shots.garment_from(x, 1.2, 0.0, 180.0) for x in shots.garments],
            torch.ones(3, device=device),
        )

    def loss(self, draw):
        pictures = torch.stack([draw(shot, self._white) for shot in self._shots])
        if self._targets is None:
            pairs = zip(self._shots, pictures.detach().clamp(0, 1).cpu().numpy(), strict=True)
            queries = [Query(Model.COMPACT_CLOTH, pixels, x.condition, x.prompt, 0) for x, pixels in pairs]
            self._targets = self._scorer.samples(queries, 20, BACK_NOISE)
        errors = (
            (torch.nn.functional.avg_pool2d(pictures.permute(0, 3, 1, 2), 2) - self._targets).square().sum((1, 2, 3))
        )
        return BACK_WEIGHT * errors @ errors.new_tensor([4 * shot.pixel_area for shot in self._shots])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--row", action="append", choices=ROWS, help="repeatable; default: all")
    arguments = parser.parse_args()
    settings, options, seconds = Settings(), ReconstructionOptions(), defaultdict(list)
    perceiver, body, scorers = Perceiver(settings), load_body(settings.cache), Scorers(settings)
    by_sds = reconstructor_of(settings, scorers)
    by_back_view = replace(by_sds, priors=partial(BackView, scorers))
    standard = replace(SCHEDULES[Preset.STANDARD], texture=ALL_DMTET[Preset.STANDARD][1])
    for path in arguments.photos:
        photo = read_photo(path.read_bytes())
        observation = perceiver.perceive(photo, options)
        templates = fit_templates(body, observation, options, chosen_device(settings))
        for row in arguments.row or ROWS:
            start = time.monotonic()
            outfit = (by_back_view if row == "back-view" else by_sds).reconstruct(
                PhotoEvidence(observation), templates, options, schedule=replace(standard, **ROWS[row])
            )
            seconds[row].append(time.monotonic() - start)
            (arguments.output / row).mkdir(parents=True, exist_ok=True)
            (arguments.output / row / f"{path.stem}.glb").write_bytes(write_glb(outfit))
    for row, each in seconds.items():
        print(f"{row}: a median of {np.median(each):.1f} s in the reconstruction stage")


if __name__ == "__main__":
    main()
