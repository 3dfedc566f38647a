"""How much cloth is inside the body or through another layer, by exact tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from sartor.categories import CLOTH, Category
from sartor.geometry.mesh import Mask, Points, unique_edges, vertex_areas, vertex_normals
from sartor.geometry.segments import segment_hits
from sartor.metrics.surfaces import Surface

TOLERANCE = 0.001  # metres inside the body that don't count
NEAR_CROSSING = 0.01  # a crossing is a line, so the cloth within this distance of it counts


@dataclass(frozen=True)
class Penetration:
    """Percentages of the cloth's area."""

    inside_pct: float
    crossing_pct: float


def penetration(surfaces: Sequence[Surface]) -> Penetration:
    faults = faulty_vertices(surfaces)
    areas = np.concatenate([vertex_areas(surfaces[number].vertices, surfaces[number].faces) for number in faults])
    return Penetration(*(100 * np.hstack(list(faults.values())) @ areas / areas.sum()).tolist())


def faulty_vertices(surfaces: Sequence[Surface]) -> dict[int, np.ndarray]:
    """For each cloth layer by number, two masks: inside the body, and near a crossing with any layer but the body."""
    body = next(surface for surface in surfaces if surface.category is Category.BODY)
    crossings: dict[int, list[Points]] = {k: [np.empty((0, 3))] for k, x in enumerate(surfaces) if x is not body}
    for first, second in combinations(crossings, 2):
        if surfaces[first].category in CLOTH or surfaces[second].category in CLOTH:
            places = np.vstack([_crossings(surfaces[a], surfaces[b]) for a, b in ((first, second), (second, first))])
            crossings[first].append(places)
            crossings[second].append(places)
    faults = {}
    for number, found in crossings.items():
        if (cloth := surfaces[number]).category in CLOTH:
            distance = KDTree(np.vstack(found)).query(cloth.vertices, distance_upper_bound=NEAR_CROSSING)[0]
            faults[number] = np.stack([_buried(cloth.vertices, body), np.isfinite(distance)])
    return faults


def _crossings(first: Surface, second: Surface) -> Points:
    """Where the first's edges pass through the second."""
    heights = first.vertices[:, 1][first.faces.T]
    level = (heights.max(0) >= second.vertices[:, 1].min()) & (heights.min(0) <= second.vertices[:, 1].max())
    starts, ends = first.vertices[unique_edges(first.faces[level])[0].T]
    if not len(starts):
        return starts
    hits = segment_hits(starts, ends, second.vertices, second.faces)
    return starts[hits.segment] + hits.share[:, None] * (ends - starts)[hits.segment]


def _buried(points: Points, body: Surface) -> Mask:
    """By winding number, which stays right where the body overlaps itself, against a body thinner by the tolerance."""
    skin = body.vertices - TOLERANCE * vertex_normals(body.vertices, body.faces)
    outside = np.c_[points[:, :2] + (1e-4, 2e-4), np.full(len(points), skin[:, 2].max() + 0.01)]  # misses edges
    hits = segment_hits(points, outside, skin, body.faces)
    return np.bincount(hits.segment, np.where(hits.entering, -1, 1), len(points)) > 0
