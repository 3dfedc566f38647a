"""Where each garment ends, and in what order the layers lie, from the labels that their uncut shells fall on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from jaxtyping import UInt8

from sartor.body import rig
from sartor.categories import USUAL_ORDER, Category
from sartor.garments.parameters import ARMPIT, CUTS, OPENING_HEIGHTS, WAIST, Values
from sartor.garments.patterns import PATTERNS, Chart, Cut
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import Scalars, unit, vertex_areas, vertex_normals
from sartor.observation import BACKGROUND, UNKNOWN, Observation
from sartor.outfit import Outfit
from sartor.rendering.rasteriser import rasterise
from sartor_templates.wardrobe import expected

PRIOR_AREA = 0.0005  # square metres of evidence that take a parameter across its whole range
BACKGROUND_TRUST = 0.4  # a shell also falls on the background where it is merely too wide or out of place
OVERLAP = 0.07  # how far a layer goes on beneath the one that it is tucked into


@dataclass(frozen=True)
class Sighting:
    """The points of a shell that the input shows, and what it shows there."""

    chart: Chart
    area: Scalars  # as the input sees it
    label: UInt8[np.ndarray, "N"]


def fit_cuts(
    tailor: Tailor, figure: Outfit, observation: Observation, garments: dict[Category, Values]
) -> dict[Category, Values]:
    """Returns the garments from the innermost out. `figure` is the bare body in the photo's pose."""
    camera = figure.camera.cropped(observation.box, observation.labels.shape[::-1])
    body = figure.layers[0]
    screen = torch.from_numpy(camera.pixels(figure.posed(body)))
    body_depth = rasterise(screen, torch.from_numpy(body.faces), camera.size).depth.numpy()

    def sighting(category: Category) -> Sighting:
        shell = tailor.uncut(category)
        skinning = rig.blend(torch.from_numpy(shell.weights).float(), figure.transforms)
        posed = rig.apply(skinning, torch.from_numpy(shell.eased(garments[category])).float()).numpy()
        x, y, depth = camera.pixels(posed).T
        pixel = np.clip(y.astype(int), 0, camera.size[1] - 1), np.clip(x.astype(int), 0, camera.size[0] - 1)
        facing = (vertex_normals(posed, shell.faces) * unit(camera.position - posed)).sum(1)
        seen = (facing > 0) & (depth < body_depth[pixel] + 0.02) & (np.abs(y - pixel[0]) + np.abs(x - pixel[1]) < 2)
        return Sighting(
            shell.chart[seen], (facing * vertex_areas(posed, shell.faces))[seen], observation.labels[pixel][seen]
        )

    sightings = {category: sighting(category) for category in garments}
    order = [category for category in USUAL_ORDER if category in garments]
    if {Category.DRESS, Category.TOP} <= set(order) and _dress_covers_chest(sightings[Category.DRESS]):
        _put_beneath(order, Category.TOP, Category.DRESS)
    fitted = {}
    for category in order:
        hiding = order[order.index(category) + 1 :]
        hiding = [other for other in hiding if (category, other) != (Category.SHOES, Category.PANTS)]
        fitted[category] = garments[category] | best_cut(
            category, sightings[category], hiding, expected(category, observation)
        )
    _join_at_waist(fitted, order, sightings)
    _join_at_ankle(fitted, order)
    hang_hair_behind(fitted)
    return {category: fitted[category] for category in order}


def hang_hair_behind(garments: dict[Category, Values]) -> None:
    """Hair that hangs in front or beside the neck also hangs behind."""
    if hair := garments.get(Category.HAIR):
        hair["back"] = min(hair["back"], hair["left_lock"], hair["right_lock"], 2 * hair["sides"] - 1.58)


def best_cut(category: Category, sighting: Sighting, hiding: list[Category], prior: Values) -> Values:
    """Coordinate search for the most agreeing area."""
    vote = np.where(np.isin(sighting.label, [*hiding, UNKNOWN]), 0.0, -1.0)
    vote[sighting.label == BACKGROUND], vote[sighting.label == category] = -BACKGROUND_TRUST, 1.0
    vote[(sighting.label == BACKGROUND) & (sighting.chart[:, 3] > 0)] = 0  # only skin or cloth ends a sleeve
    chart, vote = sighting.chart[vote != 0], (vote * sighting.area)[vote != 0]
    ranges = CUTS[category]

    cuts = [_remembering(cut, chart.astype(np.float32, order="F")) for cut in PATTERNS[category]]
    vote = vote.astype(np.float32)

    def score(values: Values) -> float:
        cloth = reduce(np.minimum, (cut(values) for cut in cuts))
        strain = sum(((values[name] - prior[name]) / (span.high - span.low)) ** 2 for name, span in ranges.items())
        if "strapless" in ranges:  # a few stray labels must not take the sleeves off a top that a coat hides
            strain += 6 * values["strapless"] + (min(values["sleeve"] - 0.05, 0) / 0.07) ** 2
        return float(vote @ cloth) - PRIOR_AREA * strain

    def climbed(values: Values) -> Values:
        for reach, count in ((1.0, 13), (1.0, 11), (0.05, 5)):
            for name, span in ranges.items():
                low, high = np.clip(
                    values[name] + reach * (span.high - span.low) * np.array([-1, 1]), span.low, span.high
                )
                grid = (0, 1) if name == "strapless" else np.linspace(low, high, count)
                values = max([values, *(values | {name: float(value)} for value in grid)], key=score)
        return values

    starts = [{name: prior[name] for name in ranges}]
    if category is Category.OUTER:  # from a narrow gap, a wide-open coat looks like a short one
        starts.append(starts[0] | dict.fromkeys(OPENING_HEIGHTS, 0.15))
    if category is Category.HAIR:
        starts.append(starts[0] | {"left_lock": 1.3, "right_lock": 1.3})
    return max(map(climbed, starts), key=score)


class _Watched(dict[str, float]):
    """Values that note which of them are read."""

    def __init__(self, values: Values, read: dict[str, None]) -> None:
        super().__init__(values)
        self._read = read

    def __getitem__(self, name: str) -> float:
        self._read[name] = None
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._read[name] = None
        return super().get(name, default)


def _remembering(cut: Cut, chart: Chart) -> Callable[[Values], Scalars]:
    """How much of each point a cut keeps. A trial changes one parameter, which most cuts do not read."""
    read, kept = dict[str, None](), dict[tuple[float | None, ...], Scalars]()

    def share(values: Values) -> Scalars:
        if (known := kept.get(tuple(map(values.get, read)))) is None:
            known = np.minimum(np.maximum(0.5 + cut(chart, _Watched(values, read)) / 0.016, 0), 1, dtype=np.float32)
            kept[tuple(map(values.get, read))] = known
        return known

    return share


def _dress_covers_chest(sighting: Sighting) -> bool:
    chest = sighting.label[
        (sighting.chart[:, 1] > WAIST) & (sighting.chart[:, 1] < ARMPIT) & (sighting.chart[:, 3] < 0)
    ]
    return bool((chest == Category.DRESS).sum() > (chest == Category.TOP).sum())


def _is_bare(sighting: Sighting, low: float, high: float) -> bool:
    """Whether the trunk shows mostly skin between these heights. A bag or a belt there does not part two garments."""
    band = (sighting.chart[:, 1] > low) & (sighting.chart[:, 1] < high) & (sighting.chart[:, 3] < 0)
    return bool(sighting.area[band & (sighting.label == Category.BODY)].sum() > 0.4 * sighting.area[band].sum())


def _put_beneath(order: list[Category], inner: Category, outer: Category) -> None:
    if order.index(inner) > order.index(outer):
        order.remove(inner)
        order.insert(order.index(outer), inner)


def _join_at_waist(
    garments: dict[Category, Values], order: list[Category], sightings: dict[Category, Sighting]
) -> None:
    """A top that meets the waistband at the waist is tucked in. One that meets it lower hangs over it."""
    bottom = Category.SKIRT if Category.SKIRT in garments else Category.PANTS
    if Category.TOP not in garments or bottom not in garments:
        return
    top, lower = garments[Category.TOP], garments[bottom]
    if lower["rise"] < top["hem"] - 0.03 and _is_bare(sightings[Category.TOP], lower["rise"], top["hem"]):
        return
    top["hem"] = min(top["hem"], CUTS[bottom]["rise"].high - 0.01)
    if top["hem"] > WAIST - 0.03 and Category.DRESS not in garments:
        lower["rise"], top["hem"] = top["hem"], top["hem"] - OVERLAP
        _put_beneath(order, Category.TOP, bottom)
    else:
        lower["rise"] = min(max(lower["rise"], top["hem"] + 0.04), CUTS[bottom]["rise"].high)


def _join_at_ankle(garments: dict[Category, Values], order: list[Category]) -> None:
    """Pants go into boots and over shoes."""
    if Category.PANTS not in garments or Category.SHOES not in garments:
        return
    pants, shoes = garments[Category.PANTS], garments[Category.SHOES]
    if pants["hem"] > shoes["shaft"] + 0.025:
        return
    if shoes["shaft"] > 0.18:
        pants["hem"] = min(pants["hem"], max(shoes["shaft"] - 2 * OVERLAP, 0.12))
        _put_beneath(order, Category.PANTS, Category.SHOES)
    else:
        shoes["shaft"] = max(shoes["shaft"], pants["hem"] + 0.025)
