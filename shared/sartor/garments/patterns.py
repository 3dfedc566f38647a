"""Where each garment ends: fields over a shell's chart that are positive where there is cloth."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from sartor.categories import Category
from sartor.garments.blanks import collar_height
from sartor.garments.parameters import ARMPIT, NECK, OPENING_HEIGHTS, PARTING_HEIGHTS, Values
from sartor.geometry.mesh import Scalars, ramp

Chart = Float[np.ndarray, "_ 4"]
Cut = Callable[[Chart, Values], Scalars]

NARROWEST_STRAP = 0.03


def _hem(chart: Chart, values: Values) -> Scalars:
    return np.where(chart[:, 3] > 0, 1.0, chart[:, 1] - values["hem"])


def _waistband(chart: Chart, values: Values) -> Scalars:
    return np.where(chart[:, 3] > 0, -1.0, values["rise"] - chart[:, 1] - 0.08 * chart[:, 2])


def _cuffs(chart: Chart, values: Values) -> Scalars:
    if values.get("strapless", 0) > 0.5:
        return np.minimum(-0.02 - chart[:, 3], ARMPIT + 0.02 + 0.15 * chart[:, 2] - chart[:, 1])
    return values["sleeve"] - chart[:, 3]


def _collar(chart: Chart, values: Values) -> Scalars:
    off_the_neck = np.maximum(np.abs(chart[:, 0]) - 0.08, 0)
    return NECK + values["collar"] - collar_height(chart[:, :3]) + off_the_neck


def _neckline(chart: Chart, values: Values) -> Scalars:
    if values["neck_depth"] < 0.01:
        return np.ones(len(chart))
    width = min(values["neck_width"], 0.155 + values["sleeve"] - NARROWEST_STRAP)
    depth = (0.04 + values["neck_depth"]) * (0.12 + 0.88 * ramp(chart[:, 2], -0.02, 0.06))
    across, down = np.abs(chart[:, 0]) / width, np.maximum(NECK - chart[:, 1], 0) / depth
    power = values["neck_roundness"]
    return 0.1 * ((across**power + down**power) ** (1 / power) - 1)


def _opening(chart: Chart, values: Values) -> Scalars:
    names, heights = zip(*reversed(OPENING_HEIGHTS.items()), strict=True)
    gaps = np.array([values[name] for name in names])
    # A front can be open from the top and from the hem, but a gap between two closed parts would be a hole.
    gaps = np.maximum(np.minimum.accumulate(gaps), np.minimum.accumulate(gaps[::-1])[::-1])
    gap = np.interp(chart[:, 1], heights, gaps)
    round_trunk = 0.14 * np.arctan2(chart[:, 0], chart[:, 2] + 0.02)
    shift = values["gap_shift"] * ramp(chart[:, 1], NECK, ARMPIT)
    inside_shoulder = np.minimum(gap, np.interp(chart[:, 1], (ARMPIT - 0.1, NECK - 0.05), (0.2, 0.1)))
    return np.where(chart[:, 3] > 0, 1.0, np.abs(round_trunk - shift) - inside_shoulder)


def _shaft(chart: Chart, values: Values) -> Scalars:
    return values["shaft"] - chart[:, 1]


def _hair_ends(chart: Chart, values: Values) -> Scalars:
    angle = np.degrees(np.abs(np.arctan2(chart[:, 0], chart[:, 2] - 0.045)))
    lock = np.where(chart[:, 0] > 0, values["left_lock"], values["right_lock"])
    sides, behind = values["sides"], ramp(angle, 104, 135)
    lowest = sides + ramp(angle, 84, 60) * (lock - sides) + behind * (min(values["back"], sides) - sides)
    return chart[:, 1] - lowest - 0.04 * behind * ramp(angle, 180, 120)


def _hairline(chart: Chart, values: Values) -> Scalars:
    x, y, z = chart[:, :3].T
    left, right = (
        np.interp(y, list(PARTING_HEIGHTS.values()), [values[f"{side}_{name}"] for name in PARTING_HEIGHTS])
        for side in ("left", "right")
    )
    across = 0.085 * np.abs(np.arctan2(x, z - 0.045)) * ramp(y, 1.4, 1.5) + np.abs(x) * ramp(y, 1.5, 1.4)
    across = np.where(z < 0.045, np.maximum(across, 0.13), across) / np.maximum(np.where(x > 0, left, right), 0.015)
    forehead = np.maximum(y - values["fringe"] + 0.05, 0) / 0.05
    return 0.05 * (np.cbrt(across**3 + forehead**3) - 1)


PATTERNS: dict[Category, tuple[Cut, ...]] = {
    Category.TOP: (_hem, _cuffs, _collar, _neckline),
    Category.DRESS: (_hem, _cuffs, _collar, _neckline),
    Category.OUTER: (_hem, _cuffs, _collar, _opening),
    Category.SKIRT: (_waistband, _hem),
    Category.PANTS: (_waistband, _hem),
    Category.SHOES: (_shaft,),
    Category.HOSIERY: (_shaft,),
    Category.HAIR: (_hair_ends, _hairline),
}
