"""Tells the person from a floor, walls, specks and things that stand apart. No step depends on the frame or unit."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.geometry.mesh import Mask, Points, components, unit

SAMPLE, TRIALS, MOST_PLANES = 6000, 600, 3
# Shares of the cloud's size, which is about half a person's height.
THICKNESS, CLEAR_OF_FEET, LINK, LIMB_GAP = 0.008, 0.09, 0.18, 0.6
LIMB_SHARE = 0.3  # of the largest piece's points
ABRUPT = 3  # times as many points on a floor as in the slice above it
SPARSE = 5  # times the usual distance to a point's neighbours


@dataclass(frozen=True, eq=False)
class Plane:
    normal: Float[np.ndarray, "3"]  # towards the person
    level: float  # of its top

    def above(self, points: Points) -> Mask:
        return points @ self.normal > self.level


def planes_under(points: Points) -> list[Plane]:
    """The points must be in no order."""
    planes: list[Plane] = []
    while len(planes) < MOST_PLANES and (plane := _plane(points[:SAMPLE])):
        planes.append(plane)
        points = points[plane.above(points)]
    return planes


def _plane(points: Points) -> Plane | None:
    """A flat part with all else on one side, which unlike a sole reaches well clear of the rest."""
    if len(points) < SAMPLE // 10:
        return None
    size, random = _size(points), np.random.default_rng(0)
    # Neighbours span a small floor far more often than three random points do.
    near = KDTree(points).query(points[:TRIALS], 24)[1][:, [0, 16, 23]]
    a, b, c = points[np.vstack([near, random.integers(len(points), size=(TRIALS // 4, 3))]).T] / size
    normals = unit(np.cross(b - a, c - a))
    heights = normals @ points[: SAMPLE // 2].T / size - (normals * a).sum(1, keepdims=True)
    beyond = np.minimum(*((side * heights > 6 * THICKNESS).sum(1) for side in (1, -1)))
    best = np.argmax(((np.abs(heights) < THICKNESS).sum(1) - 2 * beyond) * normals.any(1))
    normal, middle = normals[best], a[best] * size
    for reach in (3, 2, 1.5, 1.5):
        flat = np.abs((points - middle) @ normal) < reach * THICKNESS * size
        if flat.sum() < 0.01 * len(points):
            return None
        middle = points[flat].mean(0)
        normal = np.linalg.eigh(np.cov(points[flat].T))[1][:, 0]
    heights = (points - middle) @ normal
    normal, heights = (normal, heights) if heights[~flat].sum() > 0 else (-normal, -heights)
    rest = heights > 1.5 * THICKNESS * size
    if rest.sum() < 0.01 * len(points) or (heights < -6 * THICKNESS * size).sum() > 0.03 * rest.sum():
        return None
    # A back or a skirt also lies close to a plane, but leaves it gradually.
    if flat.sum() < ABRUPT * (rest & (heights < 4.5 * THICKNESS * size)).sum():
        return None
    size = _size(points[rest])
    if (KDTree(points[rest]).query(points[flat])[0] > CLEAR_OF_FEET * size).mean() < 0.3:
        return None
    roughness = 1.5 * float(np.median(np.abs(heights[flat])))
    return Plane(normal, float(middle @ normal) + max(3.5 * roughness, THICKNESS * size / 2))


def largest_thing(points: Points) -> Mask:
    """The points must be in no order."""
    sample = points[:SAMPLE]
    spacings = KDTree(sample).query(sample, [8])[0][:, 0]
    sample = sample[spacings <= SPARSE / 2 * np.quantile(spacings, 0.75)]
    size, knots = _size(sample), sample[: SAMPLE // 3]
    piece = components(KDTree(knots).query_pairs(LINK * size, output_type="ndarray"), len(knots))
    distance, knot = KDTree(knots).query(points, distance_upper_bound=LINK * size)
    sizes = np.bincount(piece)
    apart = KDTree(knots[piece == sizes.argmax()]).query(knots)[0]
    # Legs under a wide skirt, or hands beyond dark sleeves, do not touch the rest.
    limbs = (sizes < LIMB_SHARE * sizes.max()) & (np.bincount(piece, apart < LIMB_GAP * size) > 2)
    kept = np.append((apart == 0) | limbs[piece], False)[knot]
    # Specks lie off the surface, where few others are. Only points far from every knot can be one.
    doubted = np.flatnonzero(kept & (distance > np.median(distance[kept])))
    tree = KDTree(points[kept], balanced_tree=False)
    usual = np.quantile(tree.query(points[kept][:TRIALS], [4])[0], 0.75)
    kept[doubted] = np.isfinite(
        tree.query(points[doubted], [4], distance_upper_bound=SPARSE / 2 * usual + 1e-30)[0][:, 0]
    )
    return kept


def _size(points: Points) -> float:
    distances = np.linalg.norm(points - points[np.abs(points - np.median(points, 0)).sum(1).argmin()], axis=1)
    return max(float(np.quantile(distances, 0.9)), 1e-30)
