"""Outward normals, for a scan that has none or has them pointing either way."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from sartor.geometry.mesh import Points, Scalars
from sartor_layering import kernels

NEIGHBOURS = 10
VIEWERS = Rotation.create_group("I").as_matrix()[::2].astype(np.float32)
POINTS_A_PIXEL = 6  # so that few pixels see through to the far side
TRUSTED = 0.85  # the share of a file's normals that must agree on which side is out


def outward_normals(points: Points, given: Points | None = None) -> Points:
    """For a person at the standard height."""
    points = (points - points.mean(0)).astype(np.float32)
    if given is not None:
        votes = _votes(points, given)
        outward = (votes > 0).sum() / max(np.count_nonzero(votes), 1)
        if max(outward, 1 - outward) > TRUSTED:
            return given if outward > 0.5 else -given
    neighbours = KDTree(points, balanced_tree=False).query(points, NEIGHBOURS)[1]
    normals = kernels.plane_normals(points, neighbours) if given is None else given
    votes, agreement = _votes(points, normals), np.einsum("nd,nkd->nk", normals, normals[neighbours])
    for _ in range(3):  # reaches the creases that no viewer sees
        votes = (agreement * votes[neighbours]).mean(1)
    return np.where(votes[:, None] < 0, -normals, normals)


def _votes(points: Points, normals: Points) -> Scalars:
    """How much each normal faces the viewers that see its point."""
    pixels = points.T * np.float32(np.sqrt(len(points) / (2.0 * POINTS_A_PIXEL)))  # a person has two square metres
    reach = int(np.linalg.norm(pixels, axis=0).max()) + 1
    return np.sum([kernels.in_sight(x @ pixels + reach, 2 * reach + 1) * (normals @ x[2]) for x in VIEWERS], 0)
