"""A scan as its file has it, in any frame and unit, and points drawn from its surface."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, UInt8

from sartor.geometry.mesh import Faces, Indices, Mask, Points, face_normals, unit

Colours = UInt8[np.ndarray, "_ 3"]


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Points
    normals: Points | None = None
    colours: Colours | None = None

    def at(self, rows: Indices | Mask | slice) -> Cloud:
        return Cloud(self.points[rows], *(None if x is None else x[rows] for x in (self.normals, self.colours)))


@dataclass(frozen=True, eq=False)
class Decal:
    """A texture on some of the faces."""

    faces: Indices
    uv: Float[np.ndarray, "F 3 2"]  # v runs down
    picture: UInt8[np.ndarray, "H W 3"]

    def at(self, uv: Float[np.ndarray, "N 2"]) -> Colours:
        uv = np.nan_to_num(uv, posinf=0, neginf=0)
        size, repeated = np.array(self.picture.shape[1::-1]), np.where((uv < 0) | (uv > 1), uv % 1, uv)
        column, row = np.minimum(repeated * size, size - 1).astype(int).T
        return self.picture[row, column]


@dataclass(frozen=True, eq=False)
class Scan:
    vertices: Cloud  # some may not be finite
    faces: Faces = field(default_factory=lambda: np.empty((0, 3), np.int64))
    decals: tuple[Decal, ...] = ()

    @property
    def finite(self) -> Mask:
        x, y, z = np.isfinite(self.vertices.points).T
        return x & y & z

    def vertex_colours(self) -> Colours | None:
        if not self.decals:
            return self.vertices.colours
        colours = np.full((len(self.vertices.points), 3), 128, np.uint8)
        for decal in self.decals:
            colours[self.faces[decal.faces].ravel()] = decal.at(decal.uv.reshape(-1, 2))
        return colours

    def drawn(self, count: int) -> Cloud:
        """Finite points in no order: `count` from a mesh's faces, or at most that many of a cloud's own."""
        random, finite = np.random.default_rng(0), self.finite
        crosses = face_normals(self.vertices.points, self.faces)
        areas = np.nan_to_num(np.sqrt(np.einsum("fd,fd->f", crosses, crosses)), posinf=0)
        # A few stray faces do not make a cloud a mesh.
        if areas.sum() == 0 or 3 * len(self.faces) < finite.sum() / 2:
            return self.vertices.at(random.choice(np.flatnonzero(finite), min(count, finite.sum()), replace=False))
        ends = areas.cumsum()
        face = random.permutation(np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count)))
        shares, corners = random.dirichlet(np.ones(3), count), self.faces[face]

        def blended(values: np.ndarray) -> np.ndarray:
            return np.einsum("nk,nkd->nd", shares, values[corners])

        colours = None if self.vertices.colours is None else blended(self.vertices.colours).round().astype(np.uint8)
        for decal in self.decals:
            colours = np.full((count, 3), 128, np.uint8) if colours is None else colours
            place = np.full(len(self.faces), -1)
            place[decal.faces] = np.arange(len(decal.faces))
            own = place[face] >= 0
            colours[own] = decal.at(np.einsum("nk,nkd->nd", shares[own], decal.uv[place[face[own]]]))
        return Cloud(blended(self.vertices.points), unit(crosses[face] / areas[face, None]), colours)
