"""IoU and accuracy of point labels, counted over a whole set as in the layering paper."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, Integer

from sartor.categories import Category
from sartor.layered_scan import NONE, SLOTS, LayeredScan
from sartor.strategies import FINE, NEED_STYLES, STRATEGIES, strategy_labels

CATEGORIES = (*(category.label for category in Category), "none")


@dataclass(frozen=True)
class LayerScores:
    iou: dict[str, float]  # of the classes that the truth or the prediction has
    miou: float
    macc: float  # over the classes that the truth has
    allacc: float


def confusion(
    truth: Integer[np.ndarray, "N"], predicted: Integer[np.ndarray, "N"], classes: int
) -> Int[np.ndarray, "C C"]:
    """Rows are the truth."""
    return np.bincount(truth.astype(np.int64) * classes + predicted, minlength=classes**2).reshape(classes, classes)


def layer_scores(counts: Int[np.ndarray, "C C"], classes: Sequence[str]) -> LayerScores:
    right, actual = counts.diagonal(), counts.sum(1)
    union = actual + counts.sum(0) - right
    iou = {name: float(right[k] / union[k]) for k, name in enumerate(classes) if union[k]}
    accuracy = right[actual > 0] / actual[actual > 0]
    return LayerScores(
        iou, float(np.mean(list(iou.values()))), float(accuracy.mean()), float(right.sum() / actual.sum())
    )


def scan_scores(pairs: Iterable[tuple[LayeredScan, LayeredScan]]) -> dict[str, dict[str, LayerScores]]:
    """From pairs of truth and result: our own record's scores and each strategy's, layer by layer."""
    totals: dict[tuple[str, str, tuple[str, ...]], np.ndarray] = {}
    styled = True
    for pair in pairs:
        styled &= all(x in scan.styles or x not in scan.layers for scan in pair for x in NEED_STYLES)
        for (key, truth), predicted in zip(_labellings(pair[0]).items(), _labellings(pair[1]).values(), strict=True):
            totals[key] = totals.get(key, 0) + confusion(truth, predicted, len(key[2]))
    scores: dict[str, dict[str, LayerScores]] = {}
    for (labelling, layer, classes), counts in totals.items():
        if styled or labelling not in (f"strategy {number}" for number in FINE):
            scores.setdefault(labelling, {})[layer] = layer_scores(counts, classes)
    return scores


def _labellings(scan: LayeredScan) -> dict[tuple[str, str, tuple[str, ...]], np.ndarray]:
    numbers = np.where(scan.layers == NONE, len(Category), scan.layers)
    found = {("categories", slot, CATEGORIES): numbers[:, column] for column, slot in enumerate(SLOTS)}
    for number, layers in STRATEGIES.items():
        for column, (layer, labels) in enumerate(zip(layers, strategy_labels(scan, number).T, strict=True), 1):
            found[f"strategy {number}", f"layer{column}", layer.classes] = labels
    return found
