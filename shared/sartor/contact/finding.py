"""Finds where layers touch.

Surfaces that face the same way are *stacked*, and must keep their layers' order. Surfaces of different limbs that
face each other, as in an armpit, are *facing*, and must each stay outside the other, whatever their layers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import partial
from itertools import product

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.categories import Category
from sartor.contact import kernels
from sartor.garments.parameters import POCKETS
from sartor.geometry.mesh import (
    Indices,
    Mask,
    Points,
    Scalars,
    averaging,
    rim_edges,
    unique_edges,
    unit,
    vertex_normals,
)
from sartor.outfit import Layer, joined
from sartor.threads import in_parallel, in_spans

GAP = 0.003  # metres between surfaces in contact
TUBES = (Category.TOP, Category.OUTER, Category.SKIRT, Category.DRESS)  # these go round both legs at once
STACKED_RANGE = 0.12  # at rest; layers further apart than this never meet
FACING_RANGE = 0.09
LONGEST_PUSH = 0.02  # deeper contacts take several searches, which drop the false ones
POCKET_MOUTH = 0.035  # how far past the wrist the cloth must cover a hand


class Part(IntFlag):
    TRUNK = 1
    HEAD = 2
    LEFT_UPPER_ARM = 4
    LEFT_LOWER_ARM = 8
    RIGHT_UPPER_ARM = 16
    RIGHT_LOWER_ARM = 32
    LEFT_UPPER_LEG = 64
    RIGHT_UPPER_LEG = 128


LEFT_ARM, RIGHT_ARM = Part.LEFT_UPPER_ARM | Part.LEFT_LOWER_ARM, Part.RIGHT_UPPER_ARM | Part.RIGHT_LOWER_ARM
CORE = Part.TRUNK | Part.LEFT_UPPER_LEG | Part.RIGHT_UPPER_LEG
ANYWHERE = int(~Part(0))
FACING = (
    (LEFT_ARM | RIGHT_ARM, CORE),
    (Part.TRUNK, LEFT_ARM | RIGHT_ARM),
    (LEFT_ARM, RIGHT_ARM),
    (Part.LEFT_LOWER_ARM, Part.LEFT_UPPER_ARM),
    (Part.RIGHT_LOWER_ARM, Part.RIGHT_UPPER_ARM),
    (Part.LEFT_UPPER_LEG, Part.RIGHT_UPPER_LEG),
)


@dataclass(frozen=True)
class Contacts:
    """Linear constraints on the stacked vertices of all layers: normal · sum(share * vertex) ≥ gap."""

    ends: Int[np.ndarray, "C 4"]  # a vertex, then the corners of a face
    shares: Float[np.ndarray, "C 4"]
    normal: Float[np.ndarray, "C 3"]
    gap: Float[np.ndarray, "C"]


@dataclass(frozen=True)
class _Pairs:
    """Vertices, each with the face that was last closest. See `kernels.walk`."""

    vertex: Indices
    face: Indices
    parts: Indices
    side: Scalars
    clearance: Scalars


class ContactFinder:
    """Follows each vertex's closest faces from call to call, so later calls should be of similar positions."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.faces, self.layer = joined(layers)
        count = len(self.layer)
        self._categories = np.array([layer.category for layer in layers])
        self.parts = np.concatenate([_parts(layer) for layer in layers])
        self._face_parts = self.parts[self.faces[:, 0]]
        weights = np.vstack([layer.weights for layer in layers])
        self._arms = rig.share(weights, "left_upper_arm") - rig.share(weights, "right_upper_arm")
        self._on_rim = np.isin(np.arange(count), rim_edges(self.faces)).astype(float)
        corner_faces = np.repeat(np.arange(len(self.faces)), 3)
        self._fans = sparse.csr_array((np.ones(self.faces.size), (self.faces.ravel(), corner_faces)))
        self._rest = np.vstack([layer.vertices for layer in layers])
        self._rest_normals = vertex_normals(self._rest, self.faces)
        self._stacked, self._last = self._stacked_pairs(self._rest), self._rest.astype(np.float64)
        self._facing: _Pairs
        self.averaging = averaging(unique_edges(self.faces)[0], count)
        # For each vertex of a hand in a pocket: the layer that holds it, and whether it is clear of the opening.
        self._pocket, self._deep = np.full(count, len(layers)), np.zeros(count, bool)
        for number, hand, depth in pocketed_hands(layers):
            self._pocket[hand], self._deep[hand] = number, depth > POCKET_MOUTH

    def look_across_limbs(self, points: Points) -> None:
        """Finds which limbs are near each other. Call it first, and again after they have moved."""
        dressed = self._categories[self.layer] != Category.HAIR

        def search(sources: Part, targets: Part, number: int) -> Int[np.ndarray, "3 P"]:
            vertices = np.flatnonzero(dressed & (self.parts & int(sources) > 0))
            candidates = np.flatnonzero(dressed & (self.layer == number) & (self.parts & int(targets) > 0))
            return self._nearest(points, vertices, candidates, FACING_RANGE, int(targets))

        searches = [(*limbs, number) for limbs, number in product(FACING, range(len(self._categories)))]
        vertex, face, parts = np.hstack(in_parallel(search, *zip(*searches, strict=True)))
        either_side = self._pocket[vertex] < len(self._categories)
        self._facing = _Pairs(vertex, face, parts, 1.0 - either_side, np.zeros(len(vertex)))

    def contacts(self, points: Points, slack: float = 0.012, facing_gap: float = GAP) -> Contacts:
        """The constraints that are broken, or within `slack` of it."""
        points = np.array(points, np.float64, order="C")
        moves, self._last = points - self._last, points
        # Skinning folds the odd face over in a crease, and its own normal would push the wrong way.
        normals = unit(self.averaging @ (self.averaging @ vertex_normals(points, self.faces)))
        mesh = self.faces, self._fans.indptr, self._fans.indices, self._face_parts, self._on_rim
        walk, found = partial(kernels.walk, points, normals, *mesh, np.sqrt(np.einsum("vd,vd->v", moves, moves))), []
        for pairs, gap in ((self._stacked, GAP), (self._facing, facing_gap)):
            spans = in_spans(partial(walk, *vars(pairs).values(), gap + slack), len(pairs.vertex), 5000)
            near, rows = map(np.concatenate, zip(*spans, strict=True))
            vertex, face, side = pairs.vertex[near], pairs.face[near], pairs.side[near]
            (height, cosine, distance), corner = rows[:, 6:].T, self.faces[:, 0][face]
            if pairs is self._stacked:
                valid = (cosine > 0) & (np.abs(self._arms[vertex] - self._arms[corner]) < 0.7)
            else:
                valid = (cosine < -0.1) & (distance < FACING_RANGE)
                valid[valid] = ~self._back_to_back(vertex[valid], corner[valid])
                covered = (self.layer[corner] >= self._pocket[vertex]) & (pairs.parts[near] == CORE)
                side, valid[covered] = np.where(covered, -1.0, 1.0), self._deep[vertex[covered]]
                valid &= self.layer[vertex] < self._pocket[corner]
            keep = np.flatnonzero(valid & (side * height < gap + slack) & (distance < 1.5 * np.abs(height) + GAP))
            rows, side = rows.take(keep, 0), side[keep]
            ends, shares = np.c_[vertex[keep], self.faces.take(face[keep], 0)], np.c_[np.ones(len(keep)), -rows[:, :3]]
            found.append(
                (ends, shares, side[:, None] * rows[:, 3:6], np.minimum(gap, side * rows[:, 6] + LONGEST_PUSH))
            )
        return Contacts(*(np.concatenate(arrays) for arrays in zip(*found, strict=True)))

    def _back_to_back(self, first: Indices, second: Indices) -> Mask:
        """The two sides of one limb look like a deep contact where it joins another, but they do so at rest too."""
        apart = self._rest[first] - self._rest[second]
        behind = (apart * (self._rest_normals[second] - self._rest_normals[first])).sum(1) < -0.03
        return behind & (np.linalg.norm(apart, axis=1) < 0.17)

    def _stacked_pairs(self, rest: Points) -> _Pairs:
        limb, head = np.round(self._arms), (self.layer == 0) & (self.parts == Part.HEAD)

        def search(target: int, arm: int) -> Int[np.ndarray, "3 P"]:
            vertices = (self.layer != target) & (limb == arm)
            if self._categories[target] != Category.HAIR:
                vertices &= ~head  # a chin hangs over a collar without being outside it
            candidates = np.flatnonzero((self.layer == target) & (np.abs(self._arms - arm) < 0.7))
            loose = arm == 0 and self._categories[target] in TUBES
            return self._nearest(rest, np.flatnonzero(vertices), candidates, STACKED_RANGE if loose else 0.06, ANYWHERE)

        searches = product(range(len(self._categories)), (-1, 0, 1))
        found = np.hstack(in_parallel(search, *zip(*searches, strict=True)))
        # Inner layers first, so that one sweep carries a push all the way out.
        vertex, face, parts = found.take(np.argsort(self.layer[found[0]].astype(np.uint8), kind="stable"), 1)
        side = np.sign(self.layer[vertex] - self.layer[self.faces[face, 0]]).astype(float)
        return _Pairs(vertex, face, parts, side, np.zeros(len(vertex)))

    def _nearest(
        self, points: Points, vertices: Indices, candidates: Indices, within: float, parts: int
    ) -> Int[np.ndarray, "3 P"]:
        """Rows of vertices, a face at the nearest candidate to each, and the parts that its walk may cross."""
        if not (len(candidates) and len(vertices)):
            return np.empty((3, 0), np.int64)
        tree = KDTree(points.take(candidates, 0), leafsize=24, balanced_tree=False, compact_nodes=False)
        places = points.take(vertices, 0)
        x, y, z = ((places > tree.mins - within) & (places < tree.maxes + within)).T
        vertices, places = vertices[x & y & z], places.compress(x & y & z, 0)
        distance, nearest = tree.query(places, eps=1.0, distance_upper_bound=within)  # the walk refines it
        near = np.isfinite(distance)
        faces = self._fans.indices[self._fans.indptr[candidates[nearest[near]]]]
        return np.stack([vertices[near], faces, np.full(len(faces), parts)])


def pocketed_hands(layers: Sequence[Layer]) -> Iterator[tuple[int, Indices, Scalars]]:
    """The layer that holds each such hand, the body's vertices in the hand, and how far each is past the wrist."""
    body = layers[0]
    for number, layer in enumerate(layers):
        for side, name in POCKETS.items():
            if layer.parameters.get(name):
                share = rig.share(body.weights, f"{side}_hand")
                hand, wrist = np.flatnonzero(share > 0.3), body.vertices[(share > 0.3) & (share < 0.7)].mean(0)
                yield number, hand, np.linalg.norm(body.vertices[hand] - wrist, axis=1) - 0.02


def _parts(layer: Layer) -> Indices:
    parts = np.full(len(layer.vertices), int(Part.TRUNK))
    for part in list(Part)[1:]:
        name = str(part.name).lower()
        if not (layer.category in TUBES and name.endswith("leg")):
            parts[rig.share(layer.weights, name) > 0.5] = part
    return parts
