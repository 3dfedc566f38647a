import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from harness import refused
from sartor.body import pose, rig
from sartor.body.rig import JOINT
from sartor.errors import BadInputError
from sartor.formats.bvh import read_bvh
from sartor.geometry.mesh import unit
from sartor.motion.anatomy import anatomical_angles
from sartor.motion.retargeting import retarget
from sartor.synth.stances import random_stance


def clip(*frames):
    """A T-posed rig with legs 80 long. A frame gives joints' Z, X and Y rotations, and `at`, the root's place."""
    names = ["Hips"]

    def chain(*joints, then=lambda: "End Site { OFFSET 0 0 0 }"):
        names.extend(name for name, _ in joints)
        opened = (f"JOINT {name} {{ OFFSET {to} CHANNELS 3 Zrotation Xrotation Yrotation\n" for name, to in joints)
        return "".join(opened) + then() + " }" * len(joints) + "\n"

    def upper_body():
        parts = (("Shoulder", 3), ("Arm", 15), ("ForeArm", 28), ("Hand", 25))
        arms = (chain(*((side + name, f"{x * length} 0 0") for name, length in parts)) for side, x in sides)
        return "".join(arms) + chain(("Neck", "0 10 0"), ("Head", "0 10 0"))

    sides = (("Left", 1), ("Right", -1))
    text = (
        "HIERARCHY\nROOT Hips { OFFSET 0 0 0 CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation\n"
    )
    for side, x in sides:
        text += chain((f"{side}UpLeg", f"{9 * x} 0 0"), (f"{side}Leg", "0 -40 0"), (f"{side}Foot", "0 -40 0"))
    text += chain(("Spine", "0 15 0"), ("Chest", "0 25 0"), then=upper_body)
    text += f"}}\nMOTION\nFrames: {len(frames)}\nFrame Time: 0.04\n"
    rows = (" ".join(str(x) for name in ("at", *names) for x in frame.get(name, (0, 0, 0))) for frame in frames)
    return (text + "\n".join(rows)).encode()


def joint_places(joints, motion):
    rest = torch.from_numpy(joints).expand(len(motion.rotations), -1, -1)
    moves = (torch.tensor(x, dtype=torch.float32) for x in (motion.rotations, motion.translation))
    return rig.apply(rig.skinning_transforms(rest, *moves), rest).numpy()


def test_limbs_point_where_the_clips_do(body):
    joints = body.joint_basis[0]
    bent = {"at": (0, 0, 80), "LeftArm": (-90, 0, -90), "RightForeArm": (-90, 0, 0), "LeftUpLeg": (0, -90, 0)}
    motion = retarget(read_bvh(clip({}, bent)), joints)
    places = joint_places(joints, motion)

    def direction(frame, joint):
        return unit(places[frame, JOINT[joint] + 1] - places[frame, JOINT[joint]])

    np.testing.assert_allclose(direction(0, "left_upper_arm"), (1, 0, 0), atol=1e-4)
    np.testing.assert_allclose(direction(1, "left_upper_arm"), (0, 0, 1), atol=1e-4)  # only in the order Z, X, Y
    np.testing.assert_allclose(direction(1, "right_lower_arm"), (0, 1, 0), atol=1e-4)
    np.testing.assert_allclose(direction(1, "left_lower_leg"), (0, 0, 1), atol=1e-4)
    # The clip lifts the forearm sideways, which our rig does by turning the upper arm and bending the elbow.
    bend, _, lift = np.degrees(anatomical_angles(motion.rotations[1])[JOINT["right_lower_arm"]])
    assert bend == pytest.approx(90, abs=4) and abs(lift) < 12
    leg = np.linalg.norm(np.diff(joints[JOINT["left_upper_leg"] :][:3], axis=0), axis=1).sum()
    np.testing.assert_allclose(places[1, 0] - places[0, 0], (0, 0, leg), atol=1e-3)
    assert places[0, JOINT["left_foot"], 1] == pytest.approx(joints[JOINT["left_foot"], 1], abs=1e-3)


BENT = {"at": (5, 0, 80), "Hips": (10, 20, 30), "LeftArm": (-60, 10, -40), "LeftLeg": (0, 50, 0), "Head": (0, 15, 25)}
PARTS = ("Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")


def assert_same_motion(body, data):
    found, expected = (retarget(read_bvh(x), body.joint_basis[0]) for x in (data, clip({}, BENT)))
    np.testing.assert_allclose(found.rotations, expected.rotations, atol=1e-4)
    np.testing.assert_allclose(found.translation, expected.translation, atol=1e-4)


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("mixamorig:{Side}{part}", " ".join(PARTS)),
        ("{part}_{s}", "clavicle upperarm lowerarm hand thigh calf foot"),
        ("{part}.{S}", "shoulder upper_arm forearm hand thigh shin foot"),
        ("{s}{part}", "Collar Shldr ForeArm Hand Thigh Shin Foot"),
        ("Bip01 {S} {part}", "Clavicle UpperArm Forearm Hand Thigh Calf Foot"),
        ("{Side}{part}", "Collar Shoulder Elbow Wrist Hip Knee Ankle"),
        ("J_Bip_{S}_{part}", "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot"),
        ("{s}{part}", "clavicle humerus radius wrist femur tibia foot"),
    ],
    ids=["mixamo", "unreal", "rigify", "poser", "biped", "biovision and smpl", "vrm", "acclaim"],
)
def test_the_common_joint_names(body, pattern, parts):
    def renamed(found):
        part = parts.split()[PARTS.index(found[2])]
        return pattern.format(Side=found[1], S=found[1][0], s=found[1][0].lower(), part=part)

    assert_same_motion(body, re.sub(r"(Left|Right)(\w+)", renamed, clip({}, BENT).decode()).encode())


@pytest.mark.parametrize(
    ("order", "unit", "turn"), [("XYZ", 0.01, (0, 0, 0)), ("ZYX", 10, (90, 0, 0)), ("YXZ", 1 / 2.54, (90, 0, 90))]
)
def test_any_rotation_order_unit_and_up_axis(body, order, unit, turn):
    turn = Rotation.from_euler("xyz", turn, degrees=True)
    frame = {
        name: (turn * Rotation.from_euler("ZXY", angles, degrees=True) * turn.inv()).as_euler(order, degrees=True)
        for name, angles in BENT.items()
    }
    text = clip({}, frame | {"at": unit * turn.apply(BENT["at"])}).decode()
    text = text.replace("Zrotation Xrotation Yrotation", " ".join(f"{axis}rotation" for axis in order))
    text = re.sub(
        r"(?<=OFFSET )\S+ \S+ \S+", lambda x: " ".join(map(str, unit * turn.apply(np.array(x[0].split(), float)))), text
    )
    assert_same_motion(body, text.replace("\n", "\r\n").encode("utf-8-sig"))


def test_the_frame_rate_is_the_files_and_too_many_frames_are_refused_before_they_are_read():
    assert read_bvh(clip({}).replace(b"0.04", b".0083333")).frame_time == pytest.approx(1 / 120, rel=1e-4)
    with refused(BadInputError, "MOTION_TOO_LONG"):
        read_bvh(clip({}).replace(b"Frames: 1", b"Frames: 15001"))


def test_anatomical_angles_invert_the_pose():
    angles = random_stance(np.random.default_rng(3)).angles.astype(np.float32)
    angles[0, 1] = 2.0
    np.testing.assert_allclose(anatomical_angles(pose.rotations(torch.from_numpy(angles)).numpy()), angles, atol=3e-3)


def test_clips_give_a_share_of_the_stances(body):
    motion = retarget(read_bvh(clip({"Spine": (0, 30, 0)})), body.joint_basis[0])
    stances = [random_stance(np.random.default_rng(seed), [motion]) for seed in range(40)]
    leaning = [np.degrees(stance.angles[1:4, 0].sum()) for stance in stances if stance.name == "clip"]
    assert 4 <= len(leaning) <= 18 and leaning == pytest.approx([30] * len(leaning), abs=0.1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"HIERARCHY", b"\x89PNG", "not a valid BVH"),
        (b"Frames: 1", b"Frames: 2", "declares 2 frames"),
        (b"0.04", b"0", "frame time"),
        (b"0 -40 0", b"0 nan 0", "finite"),
        (b"0 -40 0", b"0 0 0", "no length"),
        (b"Xposition", b"Xscale", "unknown channel"),
        (b"LeftForeArm", b"Wing", "left forearm"),
        (b"0 -40 0", b"0 40 0", "does not stand"),
        (b"}\nMOTION", b"MOTION", "where a joint should"),
    ],
)
def test_a_broken_clip_is_refused_with_the_cause(body, old, new, cause):
    with refused(BadInputError, "BAD_MOTION") as caught:
        retarget(read_bvh(clip({}).replace(old, new)), body.joint_basis[0])
    assert cause in str(caught.value)


@pytest.mark.skipif("SARTOR_TEST_DATA" not in os.environ, reason="needs the motion clips")
def test_a_real_walk_goes_forward_on_the_floor(body):
    joints = body.joint_basis[0]
    motion = retarget(read_bvh(Path(os.environ["SARTOR_TEST_DATA"], "motion/02_01_walk.bvh").read_bytes()), joints)
    places = joint_places(joints, motion)[1:]
    assert 0.8 < np.linalg.norm(places[-1, 0] - places[0, 0]) / (len(places) * motion.frame_time) < 1.8
    assert places[:, [JOINT["left_foot"], JOINT["right_foot"]], 1].min(1).max() < 0.2
    knees = np.degrees([anatomical_angles(frame)[JOINT["left_lower_leg"]] for frame in motion.rotations[1::8]])
    assert 50 < knees[:, 0].max() < 85 and np.abs(knees[:, 2]).max() < 10
