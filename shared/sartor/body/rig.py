"""The skeleton that every layer shares, and skinning. Joints have no rotation of their own at rest."""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.geometry.kernels import row_sums
from sartor.geometry.rotations import matrix_of

SIDES = ("left", "right")  # the figure's own: left is +X
FINGERS = ("thumb", "index", "middle", "ring", "little")
INFLUENCES = 4


def _chain(parent: str, *names: str) -> dict[str, str]:
    return dict(zip(names, (parent, *names), strict=False))


_PARENT_OF = _chain("", "hips", "spine", "chest", "upper_chest", "neck", "head")
for _side in SIDES:
    _PARENT_OF |= _chain("upper_chest", *(f"{_side}_{x}" for x in ("shoulder", "upper_arm", "lower_arm", "hand")))
    _PARENT_OF |= _chain("hips", *(f"{_side}_{x}" for x in ("upper_leg", "lower_leg", "foot")))
BODY_JOINTS = len(_PARENT_OF)  # the fingers come after these
for _side in SIDES:
    for _finger in FINGERS:
        _PARENT_OF |= _chain(f"{_side}_hand", *(f"{_side}_{_finger}_{k}" for k in (1, 2, 3)))

JOINT_NAMES = tuple(_PARENT_OF)
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
PARENTS = tuple(JOINT.get(parent, -1) for parent in _PARENT_OF.values())

Weights = Float[np.ndarray, "_ J"]


def opposite(name: str) -> str:
    """The same on the other side."""
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


@cache
def limb(root: str) -> list[int]:
    """A joint and all that hang from it."""
    joints = [JOINT[root]]
    for joint, parent in enumerate(PARENTS):
        if parent in joints:
            joints.append(joint)
    return joints


def share(weights: Weights, *roots: str) -> Float[np.ndarray, "_"]:
    """How much of each vertex moves with these limbs."""
    return row_sums(
        np.ascontiguousarray(weights), np.array([joint for root in roots for joint in limb(root)], np.uint32)
    )


def limited(weights: Weights) -> Weights:
    """Cuts to the four influences that a GLB holds. Taking the fifth off them all keeps the weights continuous."""
    fifth = np.partition(weights, -INFLUENCES - 1, axis=1)[:, -INFLUENCES - 1, None]
    kept = np.maximum(weights - fifth, 0)
    return (kept / kept.sum(1, keepdims=True)).astype(np.float32)


@cache
def _ancestors() -> list[Int[Tensor, " J"]]:
    """Each joint's ancestor 1, 2, 4 and 8 steps up; past the root comes an extra, fixed joint."""
    steps = [torch.tensor([*PARENTS, -1]) % (len(PARENTS) + 1)]
    while (steps[-1] < len(PARENTS)).any():
        steps.append(steps[-1][steps[-1]])
    return steps[:-1]


def skinning_transforms(
    joints: Float[Tensor, "*B J 3"], rotations: Float[Tensor, "*B J 3"], translation: Float[Tensor, "*B 3"]
) -> Float[Tensor, "*B J 3 4"]:
    """Rest to posed, for each joint, from rotation vectors relative to the parent."""
    turn = matrix_of(rotations)
    about_joint = torch.cat([turn, joints[..., None] - turn @ joints[..., None]], -1)
    identity = torch.eye(4).to(turn).expand(*turn.shape[:-2], 4, 4)
    chain = torch.cat([torch.cat([about_joint, identity[..., 3:, :]], -2), identity[..., :1, :, :]], -3)
    for ancestors in _ancestors():
        chain = chain.index_select(-3, ancestors.to(chain.device)) @ chain
    placed = chain[..., :-1, :3, :]
    return torch.cat([placed[..., :3], placed[..., 3:] + translation[..., None, :, None]], -1)


def blend(weights: Float[Tensor, "V J"], transforms: Float[Tensor, "J 3 4"]) -> Float[Tensor, "V 3 4"]:
    return (weights @ transforms.flatten(1)).unflatten(1, (3, 4))


def apply(transforms: Float[Tensor, "*V 3 4"], points: Float[Tensor, "*V 3"]) -> Float[Tensor, "*V 3"]:
    x, y, z, shift = transforms.unbind(-1)
    return shift + x * points[..., :1] + y * points[..., 1:2] + z * points[..., 2:]
