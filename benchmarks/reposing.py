"""DeClotH's table S1: a photo is reconstructed, put in another pose, and compared with the truth in that pose.

usage: python benchmarks/reposing.py [-n N]
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np

from sartor.body.loading import load_body
from sartor.devices import chosen_device
from sartor.formats.photo import Photo
from sartor.metrics.outfits import PARTS, means, outfit_scores
from sartor.motion.retargeting import Motion
from sartor.options import ReconstructionOptions
from sartor.settings import Settings
from sartor.synth.photos import photograph
from sartor.synth.sets import SEEDS_A_SET
from sartor.synth.subjects import make_subject
from sartor_fitting.animating import played
from sartor_guidance.scorer import Scorers
from sartor_perception.perceiver import Perceiver
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.loading import reconstructor_of
from sartor_templates.fitting import fit_templates

METRICS = {"cd_cm": ".2f", "nc": ".4f", "psnr_db": ".2f", "inside_pct": ".2f"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-n", type=int, default=8, help="how many subjects, of the set of seed 1")
    count, settings, options = parser.parse_args().n, Settings(), ReconstructionOptions()
    perceiver, body, scores = Perceiver(settings), load_body(settings.cache), defaultdict(list)
    reconstructor = reconstructor_of(settings, Scorers(settings))
    for seed in range(SEEDS_A_SET, SEEDS_A_SET + count):
        subject, truth = make_subject(body, seed), make_subject(body, seed, pose_seed=1).outfit
        photo = Photo(photograph(subject, 0).image)
        observation = perceiver.perceive(photo, options)
        templates = fit_templates(body, observation, options, chosen_device(settings))
        outfit = reconstructor.reconstruct(PhotoEvidence(observation), templates, options)
        plain = tuple(replace(x, morph=np.zeros_like(x.morph)) for x in outfit.layers)
        pose = Motion(truth.rotations[None], truth.translation[None], 1.0)
        scores["skinning alone"].append(outfit_scores(replace(outfit, layers=plain, rotations=truth.rotations), truth))
        scores["`sartor animate`"].append(outfit_scores(played(outfit, pose).still(outfit, 0), truth))

    columns = [(part, metric) for part in PARTS for metric in METRICS if metric in scores["skinning alone"][0][part]]
    print(f"| | {' | '.join(map(' '.join, columns))} |\n|{' --- |' * (len(columns) + 1)}")
    for row, each in scores.items():
        print(f"| {row} | {' | '.join(format(means([x[p] for x in each])[m], METRICS[m]) for p, m in columns)} |")


if __name__ == "__main__":
    main()
