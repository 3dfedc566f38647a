"""Poses as anatomical angles, with how people usually stand and how far their joints can go."""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body.rig import BODY_JOINTS, JOINT, JOINT_NAMES, opposite
from sartor.geometry.rotations import product_as_vector, quaternion_of

# For the left side and the middle, in degrees: (usual, spread, lowest, highest) of bend, twist and lift.
# Bend is forwards for the trunk and arms and backwards for the legs; lift is away from the body.
_STANCE = {
    "hips": ((0, 4, -60, 60), (0, 1e3, -1e3, 1e3), (0, 4, -40, 40)),
    "spine": ((0, 4, -20, 45), (0, 5, -25, 25), (0, 4, -25, 25)),
    "chest": ((0, 4, -15, 30), (0, 5, -25, 25), (0, 4, -20, 20)),
    "upper_chest": ((0, 4, -15, 25), (0, 4, -20, 20), (0, 3, -15, 15)),
    "neck": ((0, 7, -25, 35), (0, 12, -40, 40), (0, 6, -25, 25)),
    "head": ((0, 9, -30, 30), (0, 18, -50, 50), (0, 8, -25, 25)),
    "shoulder": ((0, 5, -15, 25), (0, 2, -10, 10), (-4, 5, -15, 30)),
    "upper_arm": ((0, 14, -55, 140), (0, 30, -85, 85), (-30, 18, -48, 120)),
    "lower_arm": ((18, 35, 2, 145), (0, 15, -60, 60), (0, 1.5, -6, 6)),
    "hand": ((0, 7, -25, 25), (0, 8, -40, 40), (0, 14, -60, 60)),
    "upper_leg": ((0, 12, -120, 30), (5, 12, -35, 50), (0, 9, -25, 55)),
    "lower_leg": ((0, 12, -6, 145), (0, 4, -20, 20), (0, 1.5, -6, 6)),
    "foot": ((4, 14, -25, 50), (0, 9, -30, 30), (0, 5, -20, 20)),
}
# A relaxed hand: how far each finger closes towards its neighbours, and curls at each knuckle.
_HAND = {"thumb": (-21, -3), "index": (-14, 16), "middle": (1, 20), "ring": (12, 23), "little": (25, 25)}
_ARM_AXES = np.array([[-0.735, -0.678, 0], [0.678, -0.735, 0], [0, 0, 1]])


def _kind(joint: str) -> str:
    return joint.removeprefix("left_").removeprefix("right_")


USUAL, SPREAD, LOWEST, HIGHEST = (
    torch.tensor([_STANCE[_kind(x)] for x in JOINT_NAMES[:BODY_JOINTS]]).deg2rad().unbind(-1)
)


@cache
def _constants() -> tuple[Float[Tensor, "J 3 3"], Float[Tensor, "H 3"], Float[Tensor, "H 3"]]:
    """Each joint's axes of bend, twist and lift, the angles of the fingers, and what a grip adds to them."""
    axes, fingers, gripping = [], [], []
    for joint, name in enumerate(JOINT_NAMES):
        in_arm = joint >= BODY_JOINTS or name.endswith(("arm", "hand"))
        own = (
            _ARM_AXES
            if in_arm
            else np.diag([1, 1, 1])
            if "shoulder" not in name
            else np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
        )
        axes.append(own * ((1, -1, -1) if name.startswith("right") else 1))
        if joint >= BODY_JOINTS:
            finger, knuckle = _kind(name).split("_")
            closing, curl = _HAND[finger]
            fingers.append((closing * (knuckle == "1"), 0, -curl))
            gripping.append((0, 0, 0) if finger == "thumb" else (0.35 * closing, 0, -curl))
    return (
        torch.tensor(np.array(axes), dtype=torch.float32),
        torch.tensor(fingers).deg2rad(),
        torch.tensor(gripping).deg2rad(),
    )


def mirrored(angles: Float[np.ndarray, "A 3"]) -> Float[np.ndarray, "A 3"]:
    angles = angles[[JOINT[opposite(name)] for name in JOINT_NAMES[:BODY_JOINTS]]]
    angles[: JOINT["head"] + 1, 1:] *= -1
    return angles


def rotations(angles: Float[Tensor, "*B A 3"], grips: Float[Tensor, "*B 2"] | None = None) -> Float[Tensor, "*B J 3"]:
    """Rotation vectors of the whole rig from the bend, twist and lift of the joints before the fingers.

    Each hand's grip runs from flat at -1, through relaxed, to a loose fist at 1.5.
    """
    axes, fingers, gripping = (x.to(angles) for x in _constants())
    if grips is not None:
        fingers = fingers + grips.repeat_interleave(len(fingers) // 2, -1)[..., None] * gripping
    turns = torch.cat([angles, fingers.expand(*angles.shape[:-2], -1, -1)], -2)[..., None] * axes
    swing, twist = turns[..., 0, :] + turns[..., 2, :], turns[..., 1, :]
    swing, twist = quaternion_of(torch.stack([swing, twist]))
    # The hips' twist is the heading, which turns the lean with it. Elsewhere the twist is about the bone.
    first = torch.cat([twist[..., :1, :], swing[..., 1:, :]], -2)
    second = torch.cat([swing[..., :1, :], twist[..., 1:, :]], -2)
    return product_as_vector(first, second)
