"""How one garment's cloth behaves, and the constraints that follow from it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from sartor.geometry.mesh import Edges, Faces, Points, Scalars, half_edges, unique_edges


@dataclass(frozen=True, eq=False)
class Fabric:
    lengths: Scalars  # of each of `unique_edges`, relaxed: cloth longer than its layer gathers, and shorter hugs
    stiffness: Scalars  # against bending, at each vertex: 0.002 is like silk, 0.04 like denim; at most 0.5
    hold: Scalars  # how firmly each vertex stays where skinning puts it: 0 hangs free, 0.1 is a waistband
    firmness: float = 0.2  # against compression, from 0 to 1. What doesn't buckle is left for finer wrinkles
    memory: float = 0.5  # how much of the layer's own curvature is pressed in; at 0 the cloth wants to lie flat


def edge_lengths(points: Points, edges: Edges) -> Scalars:
    return np.linalg.norm(points[edges[:, 1]] - points[edges[:, 0]], axis=1)


def hinges(points: Points, faces: Faces) -> tuple[Int[np.ndarray, "H 4"], Float[np.ndarray, "H 4"]]:
    """Each inner edge's ends and the two vertices opposite, with unit weights whose sum is zero when they lie flat.

    This is the quadratic bending model of Bergou et al. 2006.
    """
    sides = unique_edges(faces)[1].ravel()
    order = np.argsort(sides, kind="stable")
    paired = np.flatnonzero(np.diff(sides[order]) == 0)
    first, second = order[paired], order[paired + 1]
    opposite = np.roll(faces, 1, axis=1).ravel()
    corners = np.c_[half_edges(faces)[first], opposite[first], opposite[second]]
    # In the faces' order, every other hinge would run one way, and the solver visits every other one at a step.
    corners = corners[np.lexsort(np.sort(corners[:, :2]).T[::-1])]
    edge, wings = points[corners[:, 1]] - points[corners[:, 0]], points[corners[:, 2:]] - points[corners[:, :1]]
    along = np.einsum("hwd,hd->hw", wings, edge) / ((edge**2).sum(1, keepdims=True) + 1e-12)
    reach = 1 / (np.linalg.norm(wings - along[..., None] * edge[:, None], axis=-1) + 1e-6)
    stencil = np.c_[-(reach * (1 - along)).sum(1), -(reach * along).sum(1), reach]
    return corners, stencil / np.linalg.norm(stencil, axis=1, keepdims=True)
