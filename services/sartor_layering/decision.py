"""Decides the outfit as a whole, and only then each point's layers, so that labels agree within a garment."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, UInt8

from sartor.categories import CLOTH, USUAL_ORDER, Category, excluded_by
from sartor.layered_scan import NONE, SLOTS

Logits = Float[np.ndarray, "N C"]

LEAST_SHARE, LEAST_HIDDEN_SHARE = 0.004, 0.02  # of the points, for a layer to count as worn
LEAST_OUTER_SHARE = 0.05  # nothing hides a jacket
# The mean log odds by which a garment's points must prefer it to the next best. Hair and shoes have no other name.
SURE, SURE_AGAINST_RIVAL = 1.0, 3.0


@dataclass(frozen=True, eq=False)
class Decision:
    layers: UInt8[np.ndarray, "N 3"]
    order: list[Category]  # the layers over the body, from the innermost out


def decide(visible: Logits, beneath: Logits) -> Decision:
    worn = _seen(visible[:8000])
    outermost = np.array(worn, np.uint8)[visible[:, worn].argmax(1)]
    hidden = (beneath > 0) & (outermost != Category.BODY)[:, None]
    for category in sorted(set(CLOTH) - {*worn, Category.OUTER}, key=lambda x: -hidden[:, x].sum()):
        if hidden[:, category].mean() > LEAST_HIDDEN_SHARE and not excluded_by(category) & set(worn):
            worn.append(category)
    covers = np.eye(len(Category))[outermost].T @ hidden
    order = _ordered([x for x in USUAL_ORDER if x in worn], covers)

    layers, filled = np.full((len(visible), len(SLOTS)), NONE, np.uint8), np.ones(len(visible), int)
    layers[:, 0] = outermost
    for place, category in reversed(list(enumerate(order))):
        rows = np.flatnonzero(hidden[:, category] & np.isin(outermost, order[place + 1 :]) & (filled < len(SLOTS)))
        layers[rows, filled[rows]] = category
        filled[rows] += 1
    return Decision(layers, order)


def _seen(visible: Logits) -> list[Category]:
    """Drops the weakest doubtful layer, and gives its points to their second choices, until none is doubtful."""
    worn = list(Category)
    while len(worn) > 1:
        ranked = np.sort(visible[:, worn], axis=1)
        winner, margin = visible[:, worn].argmax(1), ranked[:, -1] - ranked[:, -2]
        counts, evidence = (dict(zip(worn, np.bincount(winner, x, len(worn)), strict=True)) for x in (None, margin))
        doubtful = [
            category
            for category in worn[1:]
            for outdone in [any(evidence.get(x, 0) > evidence[category] for x in excluded_by(category))]
            if counts[category] < (LEAST_OUTER_SHARE if category is Category.OUTER else LEAST_SHARE) * len(visible)
            or (category in CLOTH and evidence[category] < counts[category] * (SURE_AGAINST_RIVAL if outdone else SURE))
        ]
        if not doubtful:
            break
        worn.remove(min(doubtful, key=evidence.__getitem__))
    return worn


def _ordered(order: list[Category], covers: Float[np.ndarray, "C C"]) -> list[Category]:
    """Moves each layer to where the most points agree. `covers[a, b]` counts those with b beneath a."""
    for category in [*order, *order]:
        others = [x for x in order if x is not category]
        trials = [order, *([*others[:k], category, *others[k:]] for k in range(len(order)))]
        order = max(trials, key=lambda x: float(np.tril(covers[np.ix_(x, x)], -1).sum()))
    return order
