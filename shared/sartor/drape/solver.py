"""Takes an outfit from the rest pose to its own pose a frame at a time, and lets the cloth settle there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.spatial.transform import Rotation

from sartor.body import rig
from sartor.contact.finding import GAP, ContactFinder
from sartor.contact.resolving import FLESH, mobility_of, separated
from sartor.drape import kernels
from sartor.drape.creases import Creases
from sartor.drape.fabric import Fabric, edge_lengths, hinges
from sartor.drape.mending import mended
from sartor.geometry.mesh import Points, unique_edges, vertex_normals
from sartor.outfit import Outfit

STEPS = 40  # of the kernel in a frame, between searches for contacts
SLACK = 0.01
CLEARANCE = 0.001  # beyond the usual gap: coarse cloth cuts corners between its vertices
HINGE_SPAN = 0.028  # metres across two faces of the templates, which stiffness is given for
ARMS_OUT = np.radians([-10, 15, 22])  # for the left arm, as a rotation vector
FOLLOWING = 0.03  # the hold of layers that are not cloth


def drape(outfit: Outfit, fabrics: Mapping[int, Fabric], posing: int = 15, settling: int = 8) -> Outfit:
    """The outfit with the drape as each layer's morph, after so many frames of posing and of settling.

    `fabrics` is keyed by layer number. Other layers follow the skeleton, and give way a little where pressed.
    """
    layers = outfit.layers
    finder = ContactFinder(layers)
    is_cloth = np.isin(finder.layer, list(fabrics))
    rest = separated(finder, np.vstack([x.vertices for x in layers]), (finder.layer > 0).astype(float), 4)
    cloth = _Cloth.of(outfit, fabrics, finder, rest)
    mobility, hold = mobility_of(finder, layers[0]), np.full(len(rest), FOLLOWING)
    for number, fabric in fabrics.items():
        hold[finder.layer == number] = fabric.hold
    averaging = sparse.diags_array(1.0 * (mobility > 0)) @ finder.averaging
    creases = Creases(rest, finder.faces, finder.averaging, mobility > FLESH / 2)
    weights = sparse.csr_array(np.vstack([layer.weights for layer in layers]))

    looks = {1, *range(posing + 3, posing // 2 - 2, -3)}  # limbs close in on each other late in the posing
    morph, velocity = np.zeros_like(rest), np.zeros((is_cloth.sum(), 3))
    for frame in range(1, posing + settling + 1):
        if frame <= posing:
            progress = np.sin(frame / posing * np.pi / 2)
            partway = replace(outfit, rotations=_on_the_way(outfit.rotations, frame / posing))
            skinning = (weights @ partway.transforms.flatten(1).double().numpy()).reshape(-1, 3, 4)
            turn, unturn = skinning[..., :3], np.linalg.inv(skinning[..., :3])
            skinned = _turned(turn, rest) + skinning[..., 3]
            anchors = creases.filled(skinned, turn)
            threads, bends = cloth.threads(progress), cloth.bends(anchors)
        # Skinning carries the drape so far into each new pose, so the cloth never has to catch up with a limb.
        points = anchors + _turned(turn, np.where(is_cloth[:, None], morph, averaging @ morph))
        if frame in looks:
            finder.look_across_limbs(points)
        found = finder.contacts(points, SLACK)
        contacts = found.ends, found.shares, found.normal, found.gap + CLEARANCE
        floor = anchors[~is_cloth, 1].min() + GAP
        kernels.advance(
            points, velocity, anchors, hold, mobility, np.flatnonzero(is_cloth), floor, threads, bends, contacts, STEPS
        )
        morph = _turned(unturn, points - anchors)

    normals = _turned(turn, vertex_normals(rest, finder.faces))
    points = mended(outfit, finder, separated(finder, points, mobility, 2), anchors, normals, mobility)
    moved = rest + _turned(unturn, points - skinned)
    draped = (
        replace(layer, morph=(moved[finder.layer == number] - layer.vertices).astype(np.float32))
        for number, layer in enumerate(layers)
    )
    return replace(outfit, layers=tuple(draped))


def _on_the_way(rotations: Float[np.ndarray, "J 3"], share: float) -> Float[np.ndarray, "J 3"]:
    """The pose is struck first with the arms held out and forward, or hands would sweep through the trunk."""
    partial = rotations * min(1.0, share / 0.6)
    held_out = min(share / 0.6, (1 - share) / 0.4) ** 1.3
    for side, sign in zip(rig.SIDES, (1, -1), strict=True):
        arm, away = rig.JOINT[f"{side}_upper_arm"], Rotation.from_rotvec(held_out * ARMS_OUT * (1, sign, sign))
        partial[arm] = (away * Rotation.from_rotvec(partial[arm])).as_rotvec()
    return partial


def _turned(matrices: Float[np.ndarray, "V 3 3"], vectors: Points) -> Points:
    return np.einsum("vij,vj->vi", matrices, vectors, order="C")


@dataclass(frozen=True)
class _Cloth:
    """The constraints of all fabrics over the stacked vertices."""

    edges: np.ndarray
    first_lengths: np.ndarray
    lengths: np.ndarray
    firmness: np.ndarray
    corners: np.ndarray
    stencil: np.ndarray
    stiffness: np.ndarray
    memory: np.ndarray

    @classmethod
    def of(cls, outfit: Outfit, fabrics: Mapping[int, Fabric], finder: ContactFinder, rest: Points) -> "_Cloth":
        parts = []
        for number, fabric in fabrics.items():
            layer, start = outfit.layers[number], np.searchsorted(finder.layer, number)
            # In a shuffled order a sweep has no direction to drag the cloth in, and its writes rarely stall a read.
            order = np.random.default_rng(0).permutation(len(fabric.lengths))
            edges = unique_edges(layer.faces)[0][order] + start
            corners, stencil = hinges(layer.vertices.astype(float), layer.faces)
            # The same cloth bends less at each hinge where the hinges are further apart.
            spans = edge_lengths(layer.vertices, corners[:, 2:])
            stiffness = fabric.stiffness[corners].mean(1) * np.minimum(HINGE_SPAN / spans, 1) ** 3
            parts.append((
                edges, edge_lengths(rest, edges), fabric.lengths[order], np.full(len(edges), fabric.firmness),
                corners + start, stencil, stiffness, np.full(len(corners), fabric.memory),
            ))  # fmt: skip
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def threads(self, progress: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cloth grows to its full size gradually, so that it buckles into few, calm folds."""
        return self.edges, self.first_lengths + progress * (self.lengths - self.first_lengths), self.firmness

    def bends(self, anchors: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        pressed = np.einsum("hk,hkd->hd", self.stencil * self.memory[:, None], anchors[self.corners])
        return self.corners, self.stencil, pressed, self.stiffness
