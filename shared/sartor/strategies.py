"""The five labelling strategies of the layering paper, each a list of layers read off one layered scan."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int, UInt8

from sartor.categories import CLOTH, Category
from sartor.layered_scan import LayeredScan

GARMENTS = ("other", "long-shirt", "t-shirt", "top", "long-pants", "shorts", "skirt")
FIRST_LOWER = GARMENTS.index("long-pants")
# The paper has no outerwear or dresses, so they count as the upper garment that is most like them.
OF_CATEGORY = dict(zip(CLOTH, ("t-shirt", "long-shirt", "long-pants", "skirt", "top"), strict=True))
OF_STYLE = {"long shirt": "long-shirt", "tank top": "top", "vest": "top", "shorts": "shorts"}
NEED_STYLES = (Category.TOP, Category.PANTS)  # the fine strategies tell kinds of these apart


@dataclass(frozen=True, eq=False)
class _Worn:
    """At each point, as numbers of GARMENTS."""

    body: Bool[np.ndarray, "N"]
    outermost: Int[np.ndarray, "N"]
    beneath: Int[np.ndarray, "N"]
    upper: Int[np.ndarray, "N"]
    lower: Int[np.ndarray, "N"]


@dataclass(frozen=True)
class LabelLayer:
    classes: tuple[str, ...]
    read: Callable[[_Worn], np.ndarray]


_BODY = LabelLayer(("no-body", "body"), lambda x: x.body)
STRATEGIES: dict[int, tuple[LabelLayer, ...]] = {
    1: (
        LabelLayer(
            ("other", "upper", "overlap", "lower"), lambda x: np.where(x.upper, 1 + (x.lower > 0), 3 * (x.lower > 0))
        ),
    ),
    2: (
        _BODY,
        LabelLayer(("other", "upper"), lambda x: x.upper > 0),
        LabelLayer(("other", "lower"), lambda x: x.lower > 0),
    ),
    3: (
        _BODY,
        LabelLayer(("other", "upper", "lower"), lambda x: np.digitize(x.outermost, (1, FIRST_LOWER))),
        LabelLayer(("other", "hidden"), lambda x: x.beneath > 0),
    ),
    4: (
        _BODY,
        LabelLayer(GARMENTS[:FIRST_LOWER], lambda x: x.upper),
        LabelLayer(("other", *GARMENTS[FIRST_LOWER:]), lambda x: np.maximum(x.lower - FIRST_LOWER + 1, 0)),
    ),
    5: (_BODY, LabelLayer(GARMENTS, lambda x: x.outermost), LabelLayer(GARMENTS, lambda x: x.beneath)),
}
FINE = (4, 5)


def strategy_labels(scan: LayeredScan, strategy: int) -> UInt8[np.ndarray, "N layers"]:
    """Hair, shoes and hosiery are looked through. A garment without a style takes its category's usual one."""
    number = np.zeros(256, np.int8)
    for category, usual in OF_CATEGORY.items():
        number[category] = GARMENTS.index(OF_STYLE.get(scan.styles.get(category, ""), usual))
    cloth = number[scan.layers]

    def first(among: Bool[np.ndarray, "N L"]) -> Int[np.ndarray, "N"]:
        return (cloth * among)[np.arange(len(cloth)), among.argmax(1)]

    worn, lower = cloth > 0, cloth >= FIRST_LOWER
    found = _Worn(
        scan.body, first(worn), first(worn & (worn.cumsum(1, np.int8) == 2)), first(worn & ~lower), first(lower)
    )
    return np.stack([layer.read(found) for layer in STRATEGIES[strategy]], 1).astype(np.uint8)
