"""Moves a clip onto our rig: limbs point where the clip's do, and knees and elbows stay hinges.

The clip must stand along one of its axes when nothing is rotated. Its limbs may rest in any pose.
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
from sartor.motion.humanoid import ancestry, humanoid

# Each limb's three joints, and the way its far end folds.
LIMBS = {("upper_arm", "lower_arm", "hand"): (0, 0, 1), ("upper_leg", "lower_leg", "foot"): (0, 0, -1)}
STRAIGHT = 0.3  # the sine of a bend below which the hinge is told more and more from the clip's own twist


@dataclass(frozen=True, eq=False)
class Motion:
    """Each frame is an outfit's `rotations` and `translation`."""

    rotations: Float[np.ndarray, "T J 3"]
    translation: Float[np.ndarray, "T 3"]
    frame_time: float


def retarget(clip: Clip, joints: Points) -> Motion:
    """`joints` are the rig's at rest. Strides scale with the legs, and the lowest ankle stands at its rest height."""
    theirs = humanoid(clip)
    turns, places = _upright(clip, theirs)
    world = {name: turns[joint] for name, joint in theirs.items()}
    for side in SIDES:
        for limb, fold in LIMBS.items():
            names = [f"{side}_{name}" for name in limb]
            chain = [theirs[name] for name in names]
            bones = np.diff(joints[[JOINT[name] for name in names]], axis=0)
            moving = np.diff([places[joint] for joint in chain], axis=0)
            if np.linalg.norm(moving, axis=-1).min() < 1e-6:
                raise BadInputError("BAD_MOTION", f"The clip's {names[0]} or {names[1]} has no length.")
            world |= zip(names, _limb(bones, unit(moving), [turns[joint] for joint in chain], fold), strict=True)
            scale = np.linalg.norm(bones, axis=-1).sum() / np.linalg.norm(moving[:, 0], axis=-1).sum()

    rotations = np.tile(pose.rotations(pose.USUAL).numpy(), (len(clip.rotations), 1, 1))  # for the relaxed fingers
    for joint, (name, parent) in enumerate(zip(JOINT_NAMES[:BODY_JOINTS], PARENTS, strict=False)):
        rotations[:, joint] = (world[JOINT_NAMES[parent]].inv() * world[name] if joint else world[name]).as_rotvec()
    hips = scale * (places[theirs["hips"]] - places[theirs["hips"]][0] * (1, 0, 1))
    ankles = [hips + _reach(world, joints, JOINT[f"{side}_foot"]) for side in SIDES]
    lift = joints[JOINT["left_foot"], 1] - np.min(ankles, (0, 1))[1]
    return Motion(rotations, hips + (np.array([0, lift, 0]) - joints[0] * (0, 1, 0)), clip.frame_time)


def _upright(clip: Clip, theirs: dict[str, int]) -> tuple[list[Rotation], list[Points]]:
    """Each joint's turn and place in each frame, as if the clip were Y up and faced +Z at rest."""
    turns: list[Rotation] = []
    places: list[Points] = []
    rest, carriers = clip.offsets.copy(), ancestry(clip, theirs["hips"])
    for joint, parent in enumerate(clip.parents):
        own = Rotation.from_quat(clip.rotations[:, joint])
        # Exporters disagree on whether position channels replace a bone's offset or add to it.
        step = clip.translations[:, joint] if joint in carriers else clip.offsets[joint]
        turns.append(turns[parent] * own if joint else own)
        places.append(places[parent] + turns[parent].apply(step) if joint else step)
        rest[joint] += rest[parent] * bool(joint)

    def line(points: Points, start: str, end: str) -> Float[np.ndarray, "3"]:
        return unit(points[theirs[end]] - points[theirs[start]])

    up, left = (_nearest_axis(line(rest, *x)) for x in (("hips", "head"), ("right_upper_leg", "left_upper_leg")))
    if up @ left or line(rest, "left_upper_leg", "left_foot") @ up > 0:
        message = "The clip's skeleton does not stand when nothing is rotated. Export it with a T or A rest pose."
        raise BadInputError("BAD_MOTION", message)
    at_rest = Rotation.from_matrix([left, up, np.cross(left, up)])
    # Some rigs lie down at rest, and a turn of the root stands them up along Y.
    stood_up = up[1] != 1 and _nearest_axis(line(np.array([x[0] for x in places]), "hips", "head"))[1] == 1
    view = Rotation.identity() if stood_up or up[1] == 1 else at_rest
    return [view * turn * at_rest.inv() for turn in turns], [view.apply(place) for place in places]


def _nearest_axis(direction: Float[np.ndarray, "3"]) -> Float[np.ndarray, "3"]:
    return np.eye(3)[np.abs(direction).argmax()] * np.copysign(1, direction)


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


def _reach(world: dict[str, Rotation], joints: Points, joint: int) -> Points:
    """Where a joint is, from the hips, in each frame."""
    parent = PARENTS[joint]
    step: Points = world[JOINT_NAMES[parent]].apply(joints[joint] - joints[parent])
    return step + _reach(world, joints, parent) if parent else step
