"""Distances between surfaces, and the similarity that lays one body on another."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from sartor.geometry.mesh import Faces, Indices, Points, Scalars, face_normals, unit

Mesh = tuple[Points, Faces]

QUERIES, LANDMARKS, CANDIDATES = 10_000, 20_000, 8
ICP_POINTS, ICP_HEADINGS = 2000, 8


@dataclass(frozen=True)
class Similarity:
    linear: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, "3"]

    def __call__(self, points: Points) -> Points:
        return points @ self.linear.T + self.shift


def chamfer(first: Mesh, second: Mesh) -> float:
    """The mean distance from each surface to the other, averaged over the two directions."""
    return float(
        np.mean([_distances(_sampled(a, QUERIES)[0], b).mean() for a, b in ((first, second), (second, first))])
    )


def alignment(source: Mesh, target: Mesh) -> Similarity:
    """Procrustes on the vertices of two bodies of one model. Otherwise closest points, with both upright along Y."""
    if np.array_equal(source[1], target[1]):
        return _procrustes(source[0], target[0])
    moving, fixed = _sampled(source, 5 * ICP_POINTS)[0], _sampled(target, 5 * ICP_POINTS)[0]
    scale = np.sqrt(fixed.var(0).sum() / moving.var(0).sum())
    turns = scale * Rotation.from_euler("y", np.arange(ICP_HEADINGS)[:, None] * 2 * np.pi / ICP_HEADINGS).as_matrix()
    starts = (Similarity(turn, fixed.mean(0) - turn @ moving.mean(0)) for turn in turns)
    tries = [_closest_points(start, moving[:ICP_POINTS], fixed[:ICP_POINTS], 10) for start in starts]
    return _closest_points(min(tries, key=lambda found: found[1])[0], moving, fixed, 25)[0]


def _procrustes(source: Points, target: Points) -> Similarity:
    moving, fixed = source - source.mean(0), target - target.mean(0)
    turn = Rotation.align_vectors(fixed, moving)[0].as_matrix()
    linear = turn * (fixed * (moving @ turn.T)).sum() / np.square(moving).sum()
    return Similarity(linear, target.mean(0) - linear @ source.mean(0))


def _closest_points(fit: Similarity, moving: Points, fixed: Points, steps: int) -> tuple[Similarity, float]:
    """Matches run both ways, or the moving body would shrink into a part of the other."""
    tree = KDTree(fixed)
    for _ in range(steps):
        moved = fit(moving)
        (there, forward), (back, backward) = tree.query(moved), KDTree(moved).query(fixed)
        fit = _procrustes(np.vstack([moving, moving[backward]]), np.vstack([fixed[forward], fixed]))
    return fit, float(there.mean() + back.mean())


def _sampled(mesh: Mesh, count: int) -> tuple[Points, Indices]:
    """Points spread by area, the same at every call, and their faces."""
    random, areas = np.random.default_rng(0), np.linalg.norm(face_normals(*mesh), axis=1)
    face = random.choice(len(areas), count, p=areas / areas.sum())
    return np.einsum("nk,nkd->nd", random.dirichlet(np.ones(3), count), mesh[0][mesh[1][face]]), face


def _distances(points: Points, mesh: Mesh) -> Scalars:
    """Exact distances to the faces with the nearest middles, or with the nearest samples, which find large faces."""
    samples, face = _sampled(mesh, LANDMARKS)
    landmarks, face = np.vstack([samples, mesh[0][mesh[1]].mean(1)]), np.r_[face, np.arange(len(mesh[1]))]
    corners = (
        mesh[0][mesh[1][face[KDTree(landmarks, balanced_tree=False).query(points, CANDIDATES)[1]]]]
        - points[:, None, None]
    )
    sides = np.roll(corners, -1, axis=2) - corners
    along = (-(corners * sides).sum(-1) / ((sides**2).sum(-1) + 1e-30)).clip(0, 1)
    to_rim = np.linalg.norm(corners + along[..., None] * sides, axis=-1).min(-1)
    normal = unit(np.cross(sides[:, :, 0], sides[:, :, 1]))
    over_face = ((np.cross(corners, sides) * normal[:, :, None]).sum(-1) > 0).all(-1)
    return np.where(over_face, np.abs((corners[:, :, 0] * normal).sum(-1)), to_rim).min(1)
