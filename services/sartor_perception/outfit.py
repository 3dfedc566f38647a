"""Turns the parser's probabilities into one coherent outfit and its label map."""

import itertools

import numpy as np
import scipy.ndimage
from jaxtyping import Bool, Float, Int, UInt8

from sartor.categories import CLOTH, Category
from sartor.observation import BACKGROUND, UNKNOWN
from sartor_perception.network import OCCLUDER, SCENERY

TOP, OUTER, PANTS, SKIRT, DRESS = CLOTH
OUTFITS = [
    [*top, *outer, *pants, *tube]
    for top, outer, pants, tube in itertools.product(([], [TOP]), ([], [OUTER]), ([], [PANTS]), ([], [SKIRT], [DRESS]))
    if top or outer or pants or tube
]
# What a garment that is not worn was most likely taken for, where the parser offers no second guess.
STAND_INS = {
    TOP: (DRESS, OUTER),
    OUTER: (TOP, DRESS),
    PANTS: (SKIRT, DRESS),
    SKIRT: (DRESS, PANTS),
    DRESS: (SKIRT, TOP),
}
STAND_IN_SHARE = 0.03
# Areas are shares of the person's.
GARMENT_COST = 0.003  # what a further garment must explain
CONFUSION_COST = 0.6  # of a pixel that two garments both claim
WORN_WEIGHT = 0.01  # what a unit of the outfit head's logit is worth
LEAST_OUTER = 0.08  # nothing covers outerwear, and in 98% of the training photos that have it, more shows
MIN_CLOTH = 0.02
MIN_LAYER = 0.003
CRUMB = 0.0004
DOUBTFUL_PATCH, DOUBT = 0.01, 0.6  # a patch below this area needs this mean probability

LABEL_OF_CLASS = np.array([*Category, BACKGROUND, UNKNOWN], dtype=np.uint8)


def label_outfit(
    probabilities: Float[np.ndarray, "H W classes"], worn_logits: Float[np.ndarray, "categories"]
) -> UInt8[np.ndarray, "H W"]:
    """No garment is labelled where the parser sees too little cloth."""
    on_person = probabilities[..., SCENERY] < 0.5
    garments = _choose_garments(probabilities[on_person], worn_logits)
    scores, classes = _restrict(probabilities[on_person], garments), np.full(on_person.shape, SCENERY)
    scores[:, SCENERY] = 0
    for category in (*garments, Category.HAIR, Category.SHOES, Category.HOSIERY, OCCLUDER, Category.BODY):
        classes[on_person] = best = scores.argmax(axis=1)
        patches = scipy.ndimage.label(classes == category, np.ones((3, 3)))[0][on_person]
        kept = (best == category) & _is_no_crumb(patches, scores[:, category])
        is_layer = category not in (OCCLUDER, Category.BODY)
        scores[:, category] *= 0 if is_layer and kept.sum() < MIN_LAYER * len(scores) else (best != category) | kept
    classes[on_person] = scores.argmax(axis=1)
    return np.asarray(LABEL_OF_CLASS[classes])


def without_short_dress(labels: UInt8[np.ndarray, "H W"], thigh_row: float) -> UInt8[np.ndarray, "H W"]:
    """A dress over pants that does not reach the thighs is a top."""
    rows = np.nonzero(labels == DRESS)[0]
    if len(rows) and PANTS in labels and TOP not in labels and np.quantile(rows, 0.98) < thigh_row:
        return np.where(labels == DRESS, TOP, labels).astype(np.uint8)
    return labels


def _choose_garments(
    probabilities: Float[np.ndarray, "N classes"], worn_logits: Float[np.ndarray, "categories"]
) -> list[Category]:
    """The outfit that labels the most pixels rightly and with the least doubt, less a cost for each garment."""
    cloth = probabilities[probabilities[:, CLOTH].sum(axis=1) > 0.5]
    if len(cloth) <= MIN_CLOTH * len(probabilities):
        return []

    def merit(outfit: list[Category]) -> float:
        claims = cloth[:, outfit]
        best, is_outer = claims.max(axis=1), np.take(outfit, claims.argmax(axis=1)) == OUTER
        if OUTER in outfit and len(outfit) > 1 and claims[is_outer].sum() < LEAST_OUTER * len(probabilities):
            return -np.inf
        explained = (best.sum() - CONFUSION_COST * (claims.sum() - best.sum())) / len(probabilities)
        return float(explained + (WORN_WEIGHT * worn_logits[outfit] - GARMENT_COST).sum())

    return max(OUTFITS, key=merit)


def _restrict(
    probabilities: Float[np.ndarray, "N classes"], garments: list[Category]
) -> Float[np.ndarray, "N classes"]:
    """Cloth stays cloth: the garments that are worn share the probability of those that are not."""
    probabilities = probabilities.copy()
    if PANTS not in garments:  # below a hem, leggings are hosiery and not more of the skirt
        legs, hems = probabilities[..., Category.HOSIERY], probabilities[..., [SKIRT, DRESS]].sum(axis=1)
        leggings = probabilities[..., PANTS] * legs / (legs + hems + 1e-12)
        probabilities[..., Category.HOSIERY] += leggings
        probabilities[..., PANTS] -= leggings
    scores = probabilities.copy()
    scores[..., CLOTH] = 0
    worn = probabilities[..., garments] + 1e-12
    for absent in set(CLOTH) - set(garments):
        for stand_in in [garment for garment in STAND_INS[absent] if garment in garments][:1]:
            worn[..., garments.index(stand_in)] += STAND_IN_SHARE * probabilities[..., absent]
    scores[..., garments] = worn * (probabilities[..., CLOTH].sum(axis=1) / (worn.sum(axis=1) + 1e-12))[..., None]
    return scores


def _is_no_crumb(patches: Int[np.ndarray, "N"], score: Float[np.ndarray, "N"]) -> Bool[np.ndarray, "N"]:
    """For each of the person's pixels, by the number of its patch."""
    sizes = np.bincount(patches)
    sure = np.bincount(patches, score) >= DOUBT * sizes
    return np.asarray((sizes >= np.where(sure, CRUMB, DOUBTFUL_PATCH) * len(patches))[patches])
