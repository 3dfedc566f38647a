"""DeClotH's tables 1 and 2 for Sartor: what the optimisation and each of its losses add, on a synthetic set.

usage: python benchmarks/ablation.py SET [--limit N]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sartor.body.loading import load_body
from sartor.devices import chosen_device
from sartor.formats.glb_reader import read_glb
from sartor.formats.photo import read_photo
from sartor.metrics.outfits import PARTS, means, outfit_scores
from sartor.options import ReconstructionOptions
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_perception.perceiver import Perceiver
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.loading import reconstructor_of
from sartor_reconstruction.schedules import NONE, SCHEDULES
from sartor_templates.fitting import fit_templates

# What each row changes in the schedule.
ROWS = {
    "templates alone": {"template": NONE, "free": frozenset(), "hoods": False},
    "neither template loss": {"cloth_template": 0, "body_template": 0},
    "no cloth template loss": {"cloth_template": 0},
    "no body template loss": {"body_template": 0},
    "no normal loss": {"normals": 0},
    "full method": {},
}
METRICS = {"cd_cm": ".2f", "nc": ".4f", "psnr_db": ".2f"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path, help="from `sartor synth`, with a seed that the parser was not trained on")
    parser.add_argument("--limit", type=int, help="score only the first subjects")
    arguments = parser.parse_args()
    settings, options = Settings(), ReconstructionOptions()
    perceiver, body, scores = Perceiver(settings), load_body(settings.cache), defaultdict(list)
    reconstructor = reconstructor_of(settings, Scorers(settings))
    for path in sorted(arguments.set.glob("truth/*.glb"))[: arguments.limit]:
        photo = read_photo((arguments.set / "photos" / f"{path.stem}.png").read_bytes())
        observation, truth = perceiver.perceive(photo, options), read_glb(path.read_bytes())
        templates = fit_templates(body, observation, options, chosen_device(settings))
        for row, changes in ROWS.items():
            schedule = replace(SCHEDULES[options.preset], **changes)
            outfit = reconstructor.reconstruct(PhotoEvidence(observation), templates, options, schedule=schedule)
            scores[row].append(outfit_scores(outfit, truth))

    columns = [(part, metric) for part in PARTS for metric in METRICS]
    print(f"| | {' | '.join(map(' '.join, columns))} |\n|{' --- |' * (len(columns) + 1)}")
    for row, each in scores.items():
        cells = (format(means([x[part] for x in each])[metric], METRICS[metric]) for part, metric in columns)
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
