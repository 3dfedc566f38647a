"""The uncut meshes of cloth, as functions of the body's suit mesh, so that one mesh serves every build."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from jaxtyping import Float
from scipy import sparse

from sartor.body import rig
from sartor.body.model import BodyModel
from sartor.body.rig import JOINT, SIDES, Weights
from sartor.garments.parameters import HIP, KNEE, WAIST, WRIST
from sartor.geometry.cutting import largest_pieces, trim
from sartor.geometry.mesh import Faces, Points, Scalars, compacted, ramp, rim_loops, smoothed, unique_edges, unit
from sartor.geometry.sections import tube_faces

RING_SPACING = 0.018
DOWN = np.array([0.0, -1, 0])


@dataclass(frozen=True, eq=False)
class Blank:
    blend: sparse.csr_array
    offset: Points
    faces: Faces

    def on(self, suit: Points) -> Points:
        return self.blend @ suit + self.offset

    def trimmed(self, field: Scalars) -> "Blank":
        cut, faces = trim(self.faces, field)
        used, faces = compacted(largest_pieces(faces))
        return Blank(cut[used] @ self.blend, cut[used] @ self.offset, faces)

    def extended(
        self, suit: Points, near: np.ndarray, direction: np.ndarray, length: float, evening: int = 0
    ) -> "Blank":
        """Carries the opening nearest a point on as a tube, spreading its vertices more evenly at each ring."""
        vertices = self.on(suit)
        loop = min(rim_loops(self.faces), key=lambda loop: np.linalg.norm(vertices[loop].mean(0) - near))
        count, rings = len(loop), round(length / RING_SPACING)
        circle = np.c_[np.arange(count), np.roll(np.arange(count), 1)]
        mixes = np.vstack([smoothed(np.eye(count), circle, evening * ring) for ring in range(1, rings + 1)])
        steps = np.repeat(np.arange(1, rings + 1), count)[:, None] * direction * length / rings
        numbers = np.concatenate([loop, len(vertices) + np.arange(rings * count)])
        return replace(
            self,
            blend=sparse.vstack([self.blend, sparse.csr_array(mixes) @ self.blend[loop]]).tocsr(),
            offset=np.vstack([self.offset, mixes @ self.offset[loop] + steps]),
            faces=np.vstack([self.faces, numbers[tube_faces(rings + 1, count)][:, ::-1]]),
        )


def arm_direction(joints: Points, side: str) -> Float[np.ndarray, "3"]:
    return unit(joints[JOINT[f"{side}_hand"]] - joints[JOINT[f"{side}_upper_arm"]])


def collar_height(points: Points) -> Scalars:
    """Height over a plane that slopes as a neckband does."""
    return points[:, 1] + 0.45 * (points[:, 2] - 0.035)


def arm_share(weights: Weights) -> Scalars:
    return rig.share(weights, "left_upper_arm", "right_upper_arm")


def reach(body: BodyModel, points: Points, weights: Weights) -> Scalars:
    """Distance down the arm on the mean body: zero at the armhole's seam, below zero on the trunk."""
    joints, mirrored = body.joint_basis[0], np.c_[np.abs(points[:, 0]), points[:, 1:]]
    from_shoulder = mirrored - joints[JOINT["left_upper_arm"]]
    along_arm = from_shoulder @ arm_direction(joints, "left")
    # The seam stands upright through the armpit; below it, the trunk's side falls away from the arm.
    past_seam = from_shoulder[:, 0] + 0.008 - 0.12 * from_shoulder[:, 1]
    on_trunk = past_seam - 1.2 * np.maximum(-from_shoulder[:, 1] - 0.07, 0) * (1 - ramp(arm_share(weights), 0.2, 0.8))
    on_arm = ramp(arm_share(weights), 0.5, 1.0) * ramp(past_seam, 0.0, 0.1)
    return on_arm * along_arm + (1 - on_arm) * on_trunk


@cache
def gown(body: BodyModel) -> Blank:
    """Neck to floor in one tube, with long sleeves."""
    suit, joints = body.suit_basis[0], body.joint_basis[0]
    blank = _suit(body)
    blank = blank.trimmed(blank.on(suit)[:, 1] - (HIP - 0.02))
    blank = blank.trimmed(1.472 - collar_height(blank.on(suit)))
    blank = blank.trimmed(WRIST - 0.05 - reach(body, blank.on(suit), blank.blend @ body.suit_weights))
    for side in SIDES:
        blank = blank.extended(suit, joints[JOINT[f"{side}_hand"]], arm_direction(joints, side), 0.09)
    return blank.extended(suit, joints[JOINT["hips"]], DOWN, HIP - 0.04, evening=2)


@cache
def trousers(body: BodyModel) -> Blank:
    """Ribs to floor, with two legs."""
    suit = body.suit_basis[0]
    blank = _suit(body)
    blank = blank.trimmed(1.17 - blank.on(suit)[:, 1])
    blank = blank.trimmed(blank.on(suit)[:, 1] - 0.15)
    for side in SIDES:
        blank = blank.extended(suit, body.joint_basis[0, JOINT[f"{side}_foot"]], DOWN, 0.135, evening=1)
    return blank


def tube_weights(points: Points, weights: Weights) -> Weights:
    """Below the waist, each side of a tube follows its own leg, and the front and back follow both."""
    height = points[:, 1]
    left = 0.5 + 0.45 * np.sin(np.arctan2(points[:, 0], points[:, 2]))
    legs, shins = ramp(height, WAIST - 0.04, KNEE + 0.12), 0.6 * ramp(height, KNEE + 0.08, KNEE - 0.2)
    tube = np.zeros_like(weights)
    tube[:, JOINT["hips"]] = 1 - legs
    for side, own in zip(SIDES, (left, 1 - left), strict=True):
        tube[:, JOINT[f"{side}_upper_leg"]] = legs * own * (1 - shins)
        tube[:, JOINT[f"{side}_lower_leg"]] = legs * own * shins
    below = (ramp(height, HIP + 0.06, HIP - 0.08) * (arm_share(weights) < 0.5))[:, None]
    return below * tube + (1 - below) * weights


def softened(blank: Blank, weights: Weights) -> Weights:
    """Cloth bends more gradually than skin does."""
    return smoothed(weights, unique_edges(blank.faces)[0], 3)


def _suit(body: BodyModel) -> Blank:
    count = body.suit_basis.shape[1]
    return Blank(sparse.eye_array(count, format="csr"), np.zeros((count, 3)), body.suit_faces)
