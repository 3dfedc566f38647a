"""Fills the creases of deeply bent joints, where skinning folds a surface through itself and traps the cloth."""

import numpy as np
from jaxtyping import Float
from scipy import sparse

from sartor.geometry.mesh import Faces, Mask, Points, face_normals, ramp, sum_at_vertices, unit

WIDENINGS, FILLINGS = 6, 40


class Creases:
    def __init__(self, rest: Points, faces: Faces, averaging: sparse.csr_array, soft: Mask) -> None:
        self._faces, self._averaging, self._soft = faces, averaging, soft
        self._areas = self._vector_areas(rest)

    def filled(self, posed: Points, turn: Float[np.ndarray, "V 3 3"]) -> Points:
        """`turn` is the linear part of each vertex's skinning."""
        normals = unit(np.einsum("vij,vj->vi", turn, self._areas))
        kept_area = (self._vector_areas(posed) * normals).sum(1) / np.linalg.norm(self._areas, axis=1)
        crushed = ramp(kept_area, 0.45, 0.0) * self._soft
        for _ in range(WIDENINGS):
            crushed = self._averaging @ crushed
        strength = np.minimum(12 * crushed, 0.8) * self._soft
        near = np.flatnonzero(strength > 0.02)
        averaging, normals, strength, points = self._averaging[near], normals[near], strength[near, None], posed.copy()
        for _ in range(FILLINGS):
            move = averaging @ points - points[near]
            sinking = np.minimum(np.einsum("vd,vd->v", move, normals), 0)[:, None] * normals
            points[near] += strength * (move - 0.7 * sinking)
        return points

    def _vector_areas(self, points: Points) -> Points:
        return sum_at_vertices(face_normals(points, self._faces), self._faces, len(points))
