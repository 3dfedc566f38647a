"""Which layers a person has after a try-on, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sartor.body import rig
from sartor.categories import USUAL_ORDER, Category, excluded_by
from sartor.errors import BadInputError
from sartor.outfit import Layer, Outfit

GARMENTS = tuple(x for x in Category if x not in (Category.BODY, Category.HAIR))
BOTTOMS = (Category.PANTS, Category.SKIRT)


@dataclass(frozen=True, eq=False)
class Piece:
    layer: Layer
    source: Outfit

    @property
    def category(self) -> Category:
        return self.layer.category

    def was_worn_with(self, other: "Piece") -> bool:
        return np.array_equal(self.source.layers[0].vertices, other.source.layers[0].vertices)


def taken(source: Outfit, categories: Sequence[Category]) -> list[Piece]:
    """No categories takes every garment."""
    worn = {layer.category: layer for layer in source.layers[1:]}
    if Category.BODY in categories:
        raise BadInputError("INVALID_OPTION", "The body is not a garment.")
    if missing := [x.label for x in categories if x not in worn]:
        has = ", ".join(x.label for x in worn)
        raise BadInputError("CATEGORY_NOT_WORN", f"The outfit has no {', '.join(missing)}, but: {has}.")
    if not (pieces := [Piece(layer, source) for x, layer in worn.items() if x in (categories or GARMENTS)]):
        raise BadInputError("NO_GARMENT", "The outfit has no garment to take.")
    return pieces


def chosen(person: Outfit, batches: Sequence[Sequence[Piece]], tuck: bool) -> list[Piece]:
    """From the innermost out. Each batch is from one outfit."""
    pieces = [Piece(layer, person) for layer in person.layers[1:]]
    for batch in batches:
        gone = {x for piece in batch for x in (piece.category, *_replaced_by(piece, pieces))}
        pieces = [*(piece for piece in pieces if piece.category not in gone), *batch]
    order = sorted(pieces, key=lambda piece: USUAL_ORDER.index(piece.category))
    for inner in pieces:
        for outer in pieces:
            if _goes_beneath(inner, outer, tuck) and order.index(inner) > order.index(outer):
                order.remove(inner)
                order.insert(order.index(outer), inner)
    return order


def _replaced_by(new: Piece, worn: Sequence[Piece]) -> set[Category]:
    """A top may stay under the dress that it was worn with."""
    return excluded_by(new.category) - {x.category for x in worn if x.was_worn_with(new)}


def _goes_beneath(inner: Piece, outer: Piece, tuck: bool) -> bool:
    if tuck and {inner.category, outer.category} in ({Category.TOP, x} for x in BOTTOMS):
        return inner.category is Category.TOP
    if inner.was_worn_with(outer):
        order = [layer.category for layer in inner.source.layers]
        return outer.category in order and order.index(inner.category) < order.index(outer.category)
    hooded = (rig.share(outer.layer.weights, "head") > 0.9).mean() > 0.02
    return inner.category is Category.HAIR and bool(hooded)
