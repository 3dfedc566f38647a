"""Frees what is still caught after the drape, where limbs press together and leave the layers no room."""

import numpy as np
from scipy.spatial import KDTree

from sartor.contact.finding import ContactFinder
from sartor.contact.resolving import FLESH, separated
from sartor.drape.fabric import edge_lengths
from sartor.geometry.mesh import Points, Scalars, ramp, unit
from sartor.metrics.penetration import faulty_vertices
from sartor.metrics.surfaces import Surface
from sartor.outfit import Outfit

ROUNDS = 8
TOLERATED = 3  # vertices
REACH = 0.055
MOST_STRETCH, SHORTEST_SPIKE = 3, 0.05
SINKING = 0.003  # metres a round


def mended(
    outfit: Outfit, finder: ContactFinder, points: Points, anchors: Points, normals: Points, mobility: Scalars
) -> Points:
    """Round each fault, cloth returns towards its anchors, where layers are in order, and the flesh under it sinks."""
    own = [finder.layer == number for number in range(len(outfit.layers))]
    inward = -unit(finder.averaging @ (finder.averaging @ normals)) * np.minimum(mobility / FLESH, 1)[:, None]
    for _ in range(ROUNDS):
        surfaces = [Surface(x.category, points[mask], x.faces) for x, mask in zip(outfit.layers, own, strict=True)]
        faults = np.vstack([surfaces[k].vertices[masks.any(0)] for k, masks in faulty_vertices(surfaces).items()])
        if len(faults) <= TOLERATED:
            break
        near = ramp(KDTree(faults).query(points, distance_upper_bound=REACH)[0], REACH, REACH / 4)[:, None]
        anchors = anchors + SINKING * near * inward
        points = separated(finder, points + 0.6 * near * (anchors - points) + SINKING * near * inward, mobility, 2)
        points = _without_spikes(points, anchors, finder)
    return points


def _without_spikes(points: Points, anchors: Points, finder: ContactFinder) -> Points:
    """Contacts alone know nothing of stretch, and one that is false can draw a few vertices far out."""
    edges = finder.faces[:, :2]
    longest = np.maximum(MOST_STRETCH * edge_lengths(anchors, edges), SHORTEST_SPIKE)
    for _ in range(20):
        if not len(drawn := np.unique(finder.faces[edge_lengths(points, edges) > longest])):
            break
        points[drawn] = anchors[drawn] + finder.averaging[drawn] @ (points - anchors)
    return points
