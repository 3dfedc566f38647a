"""Moves a clip onto our rig: limbs point where the clip's do, and knees and elbows stay hinges.

The clip must be Y up and face +Z when nothing is rotated. Its limbs may rest in any pose.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.body import pose
from sartor.body.rig import BODY_JOINTS, JOINT, JOINT_NAMES, PARENTS, SIDES
from sartor.errors import BadInputError
from sartor.formats.bvh import Clip
from sartor.geometry.mesh import Points, unit

# Each limb's three joints, what other rigs call them after the side, and the way its far end folds.
LIMBS = (
    ({"upper_arm": ("arm", "upperarm"), "lower_arm": ("forearm", "lowerarm"), "hand": ("hand",)}, (0, 0, 1)),
    ({"upper_leg": ("upleg", "upperleg"), "lower_leg": ("leg", "lowerleg"), "foot": ("foot",)}, (0, 0, -1)),
)
STRAIGHT = 0.3  # the sine of a bend below which the hinge is told more and more from the clip's own twist


@dataclass(frozen=True, eq=False)
class Motion:
    """Each frame is an outfit's `rotations` and `translation`."""

    rotations: Float[np.ndarray, "T J 3"]
    translation: Float[np.ndarray, "T 3"]
    frame_time: float


def retarget(clip: Clip, joints: Points) -> Motion:
    """`joints` are the rig's at rest. Strides scale with the legs, and the lowest ankle stands at its rest height."""
    turns: list[Rotation] = []
    places: list[Points] = []
    for joint, parent in enumerate(clip.parents):
        own = Rotation.from_quat(clip.rotations[:, joint])
        turns.append(turns[parent] * own if joint else own)
        places.append(places[parent] + turns[parent].apply(clip.offsets[joint]) if joint else clip.root)

    world = {ours: turns[theirs] for ours, theirs in _trunk(clip).items()}
    for side in SIDES:
        for aliases, fold in LIMBS:
            names = [f"{side}_{name}" for name in aliases]
            chain = [_find(clip, *(side + alias for alias in either)) for either in aliases.values()]
            bones = np.diff(joints[[JOINT[name] for name in names]], axis=0)
            moving = np.diff([places[joint] for joint in chain], axis=0)
            if np.linalg.norm(moving, axis=-1).min() < 1e-6:
                raise BadInputError("BAD_MOTION", f"The clip's {names[0]} or {names[1]} has no length.")
            world |= zip(names, _limb(bones, unit(moving), [turns[joint] for joint in chain], fold), strict=True)
            scale = np.linalg.norm(bones, axis=-1).sum() / np.linalg.norm(moving[:, 0], axis=-1).sum()

    rotations = np.tile(pose.rotations(pose.USUAL).numpy(), (len(clip.root), 1, 1))  # for the relaxed fingers
    for joint, (name, parent) in enumerate(zip(JOINT_NAMES[:BODY_JOINTS], PARENTS, strict=False)):
        rotations[:, joint] = (world[JOINT_NAMES[parent]].inv() * world[name] if joint else world[name]).as_rotvec()
    hips = scale * (clip.root - clip.root[0] * (1, 0, 1))
    ankles = [hips + _reach(world, joints, JOINT[f"{side}_foot"]) for side in SIDES]
    lift = joints[JOINT["left_foot"], 1] - np.min(ankles, (0, 1))[1]
    return Motion(rotations, hips + (np.array([0, lift, 0]) - joints[0] * (0, 1, 0)), clip.frame_time)


def _limb(
    bones: Float[np.ndarray, "2 3"],
    directions: Float[np.ndarray, "2 T 3"],
    turns: list[Rotation],
    fold: tuple[int, int, int],
) -> tuple[Rotation, Rotation, Rotation]:
    upper, lower = (
        turn * Rotation.align_vectors(turn[0].apply(direction[0], inverse=True), bone)[0]
        for bone, direction, turn in zip(bones, directions, turns, strict=False)
    )
    end = turns[2] * turns[1].inv() * lower
    hinge, bend = upper.apply(unit(np.cross(bones[0], fold))), np.cross(*directions)
    straightness = np.maximum(STRAIGHT - np.linalg.norm(bend, axis=1, keepdims=True), 0)
    wanted = np.where((bend * hinge).sum(1, keepdims=True) < 0, -bend, bend) + straightness * hinge
    twist = np.arctan2((np.cross(hinge, wanted) * directions[0]).sum(1), (hinge * wanted).sum(1))
    return Rotation.from_rotvec(directions[0] * twist[:, None]) * upper, lower, end


def _trunk(clip: Clip) -> dict[str, int]:
    """Rigs name and divide the spine in many ways, so its joints are told by their place in the hierarchy."""
    spine = _ancestry(clip, _find(clip, "head"))
    arms = {side: _ancestry(clip, _find(clip, f"{side}arm", f"{side}upperarm")) for side in SIDES}
    hips, chest = (
        sum(joint in spine for joint in branch) - 1
        for branch in (_ancestry(clip, _find(clip, "leftfoot")), arms["left"])
    )
    steps = {"hips": hips, "spine": hips + (chest - hips + 1) // 3, "chest": chest - (chest - hips + 1) // 3}
    steps |= {"upper_chest": chest, "neck": -2, "head": -1}
    return {name: spine[step] for name, step in steps.items()} | {f"{x}_shoulder": arms[x][-2] for x in SIDES}


def _ancestry(clip: Clip, joint: int) -> list[int]:
    return [*_ancestry(clip, clip.parents[joint]), joint] if joint >= 0 else []


def _find(clip: Clip, *aliases: str) -> int:
    for joint, name in enumerate(clip.names[1:], 1):
        if name.rpartition(":")[2].replace("_", "").lower() in aliases:
            return joint
    raise BadInputError("BAD_MOTION", f"The clip has no joint named {' or '.join(aliases)}, in any letter case.")


def _reach(world: dict[str, Rotation], joints: Points, joint: int) -> Points:
    """Where a joint is, from the hips, in each frame."""
    parent = PARENTS[joint]
    step: Points = world[JOINT_NAMES[parent]].apply(joints[joint] - joints[parent])
    return step + _reach(world, joints, parent) if parent else step
