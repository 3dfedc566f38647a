"""Which layers the figure gets: those that were seen, and those that a crop or a hat must be hiding."""

import numpy as np

from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.estimate import Estimate
from sartor.garments.parameters import Values, usual
from sartor.observation import UNKNOWN, Observation
from sartor.outfit import Outfit

# Heights on the body at rest.
THIGHS, FEET, CROWN = (0.6, 0.8), (0.0, 0.08), (1.66, 1.7)
ESTIMATE_TRUST = 0.7  # ClothNet has only seen synthetic clothes
OVER_THIGHS = {Category.PANTS, Category.SKIRT, Category.DRESS}


def check_worn(only: tuple[Category, ...], worn: tuple[Category, ...]) -> None:
    if only and not set(only) & set(worn):
        wanted, found = (", ".join(x.label for x in categories) for categories in (only, worn))
        raise BadInputError("CATEGORY_NOT_WORN", f"the person wears no {wanted}, but: {found}")


def expected(category: Category, observation: Observation) -> Values:
    """Where a garment's fit starts, and what it falls back on where the photo shows nothing."""
    if observation.estimate is None:
        return usual(category)
    estimate = Estimate(observation.estimate).garment(category)
    values = {name: x + ESTIMATE_TRUST * (estimate[name] - x) for name, x in usual(category).items()}
    return values | {name: 0.0 for name in ("strapless",) if name in values}


def layers_of(figure: Outfit, observation: Observation) -> set[Category]:
    """`figure` is the bare body in the photo's pose."""
    body, worn = figure.layers[0], set(observation.worn)
    x, y = observation.on_labels(figure.camera.pixels(figure.posed(body))[:, :2]).T.astype(int)
    height, width = observation.labels.shape
    in_view = (x >= 0) & (y >= 0) & (x < width) & (y < height)
    unseen = ~in_view | (observation.labels[y * in_view, x * in_view] == UNKNOWN)

    def hidden(heights: tuple[float, float]) -> bool:
        return bool(np.mean(unseen[(body.vertices[:, 1] >= heights[0]) & (body.vertices[:, 1] <= heights[1])]) > 0.6)

    guesses = {
        Category.PANTS: hidden(THIGHS) and not worn & OVER_THIGHS,
        Category.SHOES: hidden(FEET),
        Category.HAIR: hidden(CROWN),
    }
    return worn | {category for category, needed in guesses.items() if needed}
