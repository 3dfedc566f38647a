"""Scores perception's label maps against a folder of labelled photos.

usage: python benchmarks/perception.py DATA [--limit N]
"""

import argparse
import json
import resource
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from sartor.categories import CLOTH, Category
from sartor.observation import BACKGROUND, UNKNOWN, Observation
from sartor.options import ReconstructionOptions
from sartor.settings import Settings
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.outfit import LABEL_OF_CLASS
from sartor_perception.perceiver import Perceiver

UNSPLIT = 253  # a suit or a romper, whose split into categories is not labelled
PRESENT = 0.03  # share of the person's pixels from which a garment counts
NAMES = {category.value: category.label for category in Category} | {BACKGROUND: "background", UNKNOWN: "unknown"}


def whole_photo_labels(observation: Observation) -> np.ndarray:
    step = (observation.box[2] - observation.box[0]) / observation.labels.shape[1]
    affine = (1 / step, 0, -observation.box[0] / step, 0, 1 / step, -observation.box[1] / step)
    size = tuple(observation.photo_size)
    return np.asarray(Image.fromarray(observation.labels).transform(size, Image.AFFINE, affine, fillcolor=BACKGROUND))


def agreement(seen: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """True accessories are not scored, nor true hair in the garment figures: they hide what is behind them."""
    seen, truth = seen[truth != UNKNOWN], truth[truth != UNKNOWN]
    person, found_person = truth != BACKGROUND, seen < BACKGROUND
    figures = {"person_iou": (person & found_person).sum() / (person | found_person).sum()}
    seen, truth = seen[truth != Category.HAIR], truth[truth != Category.HAIR]
    worn, found = ({c for c in CLOTH if (labels == c).sum() >= PRESENT * person.sum()} for labels in (truth, seen))
    if worn and UNSPLIT not in truth:
        shared = sum(((truth == c) & (seen == c)).sum() for c in worn | found)
        figures["garment_iou"] = shared / sum(((truth == c) | (seen == c)).sum() for c in worn | found)
        figures["garment_f1"] = 2 * len(worn & found) / (len(worn) + len(found))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limit", type=int, help="score only the first photos")
    parser.add_argument("--save", type=Path, help="a folder for each observation, as NAME.obs")
    args = parser.parse_args()
    data, perceiver = LabelledPhotos(args.data), Perceiver(Settings())
    label_of_style = np.where(data.allowed.sum(axis=1) == 1, LABEL_OF_CLASS[data.allowed.argmax(axis=1)], UNSPLIT)
    scores, seconds, confusion = defaultdict(list), [], np.zeros((256, 256))
    for path in data.photos[: args.limit]:
        photo, styles = data.read(path)
        start = time.perf_counter()
        observation = perceiver.perceive(photo, ReconstructionOptions())
        seconds.append(time.perf_counter() - start)
        if args.save:
            args.save.mkdir(parents=True, exist_ok=True)
            (args.save / f"{path.stem}.obs").write_bytes(observation.to_bytes())
        seen, truth = whole_photo_labels(observation), label_of_style[styles]
        np.add.at(confusion, (truth, seen), truth != UNSPLIT)
        figures = agreement(seen, truth)
        # Clothing Co-Parsing labels many skirts as dresses.
        as_one = agreement(*(np.where(x == Category.DRESS, Category.SKIRT, x) for x in (seen, truth)))
        figures |= {f"{name}_skirt_or_dress": value for name, value in as_one.items() if name != "person_iou"}
        for name, value in figures.items():
            scores[name].append(value)
        print(path.stem, *(f"{name}={value:.3f}" for name, value in figures.items()), flush=True)
    shared, in_truth = confusion.diagonal(), confusion.sum(axis=1)
    ious = {n: shared[c] / (in_truth[c] + confusion[:, c].sum() - shared[c]) for c, n in NAMES.items() if in_truth[c]}
    summary = {name: np.mean(values) for name, values in scores.items()} | ious
    summary |= {"mean_iou": np.mean([*ious.values()]), "median_s": np.median(seconds)}
    summary["peak_gb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    print(json.dumps({"photos": len(seconds)} | {name: round(float(value), 3) for name, value in summary.items()}))


if __name__ == "__main__":
    main()
