"""From a scan in any frame to the layers at each of its points."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from sartor.body.model import HEIGHT
from sartor.categories import CLOTH, Category
from sartor.devices import chosen_device, fast_precision
from sartor.errors import BadInputError
from sartor.garments.parameters import STYLES
from sartor.geometry.mesh import Mask, Points, unit
from sartor.layered_scan import NONE, LayeredScan
from sartor.scan import Cloud, Scan
from sartor.settings import Settings
from sartor.survey import Survey
from sartor_layering import weight_files
from sartor_layering.compass import Compass
from sartor_layering.decision import Decision, decide
from sartor_layering.network import LayeringNetwork
from sartor_layering.normals import outward_normals
from sartor_layering.pyramid import pyramid
from sartor_layering.surroundings import Plane, largest_thing, planes_under

FEWEST_POINTS, WORKING_POINTS, DRAWN_POINTS, PAINT_POINTS = 1000, 50_000, 300_000, 1_000_000
# Each look is at a mirrored or shifted scan, so that the cells fall differently.
LOOKS = ((1, 0.0), (-1, 0.006))
REACH, SOLE = 0.12, 0.005  # metres from the person past which a point is not theirs, and one on the floor is not
UNITS = (1, 0.01, 0.001, 0.0254)  # metres
STATURES = (1.1, 2.25)  # metres
CHIN, LEAST_HEAD = 1.5, 0.015  # a height on the standard body, and the share of the points that must lie over it


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the person stands in the file's frame."""

    origin: Float[np.ndarray, "3"]
    upright: Float[np.ndarray, "3 3"]
    stature: float
    planes: list[Plane]

    def standard(self, points: Points) -> Points:
        return ((points - self.origin) @ (self.upright.T * HEIGHT / self.stature)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Reading:
    """The person's working points, upright at the standard height, and all that the network says of them."""

    scan: Scan
    placement: Placement
    points: Points
    normals: Points
    decision: Decision
    body: Bool[np.ndarray, "N"]
    over_body: Float[np.ndarray, "N 4"]
    styles: dict[Category, str]

    def layered(self) -> LayeredScan:
        vertices = self.scan.vertices
        nearest = np.full(len(vertices.points), len(self.points))
        finite = self.scan.finite
        nearest[finite] = self._nearest(vertices.points[finite])
        layers = np.pad(self.decision.layers, ((0, 1), (0, 0)), constant_values=NONE)[nearest]
        body, colours = np.append(self.body, False)[nearest], self.scan.vertex_colours()
        given = vertices.normals, colours, self.scan.faces
        return LayeredScan(vertices.points, layers, body, self.styles, *given, self.placement.upright)

    def survey(self) -> Survey:
        metres = next((x for x in UNITS if STATURES[0] < x * self.placement.stature < STATURES[1]), 0)
        paint = None
        if self.scan.decals or self.scan.vertices.colours is not None:
            paint = self.scan.drawn(PAINT_POINTS)
            paint = paint.at(self._nearest(paint.points) < len(self.points))
        chart, gap, order = self.over_body[:, :3], self.over_body[:, 3], np.array(self.decision.order, np.uint8)
        scale = np.array([metres * self.placement.stature / HEIGHT])
        survey = Survey(self.points, self.normals, self.decision.layers, chart, gap, order, scale)
        if paint and _has_colour(paint):
            return replace(survey, paint_points=self.placement.standard(paint.points), paint_colours=paint.colours)
        return survey

    def _nearest(self, points: Points) -> np.ndarray:
        """The working point of each, or their count where it is not the person's."""
        tree, workers = KDTree(self.points, balanced_tree=False), torch.get_num_threads()
        distance, nearest = tree.query(self.placement.standard(points), distance_upper_bound=REACH, workers=workers)
        return np.where(_above(self.placement.planes, points) | (distance < SOLE), nearest, len(self.points))


class Layerer:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._device = settings, torch.device(chosen_device(settings))

    @cached_property
    def networks(self) -> tuple[Compass, LayeringNetwork]:
        ours = self._settings.layering_weights or weight_files.SHIPPED / "layering.safetensors"
        compass = weight_files.loaded(Compass(), weight_files.SHIPPED / "compass.safetensors")
        return compass.to(self._device), weight_files.loaded(LayeringNetwork(), ours).to(self._device)

    def read(self, scan: Scan) -> Reading:
        if not scan.finite.any():
            raise BadInputError("NO_POINTS", "The scan has no finite points.")
        cloud = _enough(scan.drawn(DRAWN_POINTS))
        planes = planes_under(cloud.points.astype(np.float64))
        cloud = _enough(cloud.at(_above(planes, cloud.points))).at(slice(WORKING_POINTS))
        middle = np.median(cloud.points, 0).astype(np.float64)  # a surveyor's coordinates are too large for float32
        cloud = _enough(cloud.at(largest_thing(cloud.points - middle)))
        bearing = self.networks[0].bearing(cloud.points - middle)
        if not bearing.person > 0.5:
            raise _nobody()
        lowest = ((cloud.points - middle) @ bearing.upright[1]).min()
        placement = Placement(middle + lowest * bearing.upright[1], bearing.upright, bearing.stature, planes)
        points = placement.standard(cloud.points)
        normals = outward_normals(points, _turned_normals(cloud, bearing.upright))
        colours = cloud.colours / np.float32(255) if cloud.colours is not None and _has_colour(cloud) else None
        visible, beneath, over_body, styles = self._predicted(points, normals, colours)
        if (over_body[:, 1] > CHIN).mean() < LEAST_HEAD:  # the compass takes some furniture for a seated person
            raise _nobody()
        decision = decide(visible, beneath)
        if not set(decision.order) & set(CLOTH):
            raise BadInputError("NO_GARMENT", "The person in the scan wears no garment that Sartor knows.")
        body = (beneath[:, Category.BODY] > 0) | (decision.layers[:, 0] == Category.BODY)
        names = {x: STYLES[x][int(styles[x].argmax())] for x in decision.order}
        return Reading(scan, placement, points, normals, decision, body, over_body, names)

    @torch.no_grad()
    def _predicted(
        self, points: Points, normals: Points, colours: Points | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[Category, torch.Tensor]]:
        """The means over all looks of the visible and hidden logits, the chart with the gap, and the styles."""
        rows, styles = [], []
        for side, shift in LOOKS:
            mirror = np.array([side, 1, 1], np.float32)
            levels = pyramid(points * mirror, normals * mirror, colours, shift)
            with fast_precision(self._device):
                found = self.networks[1](levels)
            cells = found.visible, found.beneath, found.chart * found.chart.new_tensor(mirror), found.gap[:, None]
            rows.append(torch.cat(cells, 1).cpu().numpy()[levels[0].members.index])
            styles.append(found.styles)
        visible, beneath, over_body = np.split(np.mean(rows, 0), [len(Category), 2 * len(Category)], 1)
        return visible, beneath, over_body, {x: torch.stack([look[x] for look in styles]).mean(0) for x in STYLES}


def _nobody() -> BadInputError:
    return BadInputError("NO_PERSON", "No whole person was found in the scan.")


def _above(planes: list[Plane], points: Points) -> Mask:
    return np.all([np.ones(len(points), bool), *(plane.above(points) for plane in planes)], 0)


def _enough(cloud: Cloud) -> Cloud:
    if len(np.unique(cloud.points[: 4 * FEWEST_POINTS], axis=0)) < FEWEST_POINTS:
        message = f"No person was found in the scan: nothing in it has {FEWEST_POINTS:,} distinct points."
        raise BadInputError("NO_PERSON", message)
    return cloud


def _turned_normals(cloud: Cloud, upright: Float[np.ndarray, "3 3"]) -> Points | None:
    """Some programs write zeros for normals that they do not have."""
    if cloud.normals is None:
        return None
    normals = np.nan_to_num(cloud.normals, posinf=0, neginf=0)
    return unit(normals @ upright.T).astype(np.float32) if normals.any(1).mean() > 0.9 else None


def _has_colour(cloud: Cloud) -> bool:
    """And some write one colour for all."""
    return cloud.colours is not None and bool(cloud.colours.std(0).max() > 3)
