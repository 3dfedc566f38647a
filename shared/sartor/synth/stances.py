"""How synthetic people stand and sit: everyday stances with jitter, or frames of motion clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from sartor.body import pose
from sartor.body.rig import BODY_JOINTS, JOINT, JOINT_NAMES, opposite
from sartor.motion.anatomy import anatomical_angles
from sartor.motion.retargeting import Motion

Angles = Float[np.ndarray, "A 3"]
Turns = dict[str, tuple[float, float, float]]  # degrees of bend, twist and lift, added to the usual stance

CLIP_SHARE = 0.25
JITTER = 0.3  # of the spread of people's stances

# name: (how often, turns). Half of all poses are then mirrored.
LEGS: dict[str, tuple[float, Turns]] = {
    "standing": (0.2, {"left_upper_leg": (0, 5, -1), "right_upper_leg": (0, 5, -1)}),
    "apart": (0.07, {"left_upper_leg": (0, 8, 6), "right_upper_leg": (0, 8, 6)}),
    "weight on one leg": (0.26, {
        "hips": (0, 0, 6), "spine": (0, 0, -5), "chest": (0, 0, -4), "left_upper_leg": (1, 0, -10),
        "right_upper_leg": (-14, 12, 7), "right_lower_leg": (22, 0, 0), "right_foot": (-4, 0, 0),
    }),
    "walking": (0.22, {
        "hips": (2, 0, 1), "left_upper_leg": (-22, 0, -5), "left_lower_leg": (8, 0, 0), "left_foot": (2, 0, 0),
        "right_upper_leg": (10, 0, -2), "right_lower_leg": (24, 0, 0), "spine": (0, 5, 0),
    }),
    "crossed ankles": (0.13, {
        "hips": (0, 0, 3), "spine": (0, 0, -4), "left_upper_leg": (3, 5, -10),
        "right_upper_leg": (-18, 14, -13), "right_lower_leg": (18, 0, 0), "right_foot": (12, 0, 0),
    }),
    "seated": (0.12, {
        "hips": (-16, 0, 0), "spine": (14, 0, 0), "chest": (6, 0, 0), "left_upper_leg": (-62, 0, 3),
        "left_lower_leg": (72, 0, 0), "right_upper_leg": (-62, 0, 3), "right_lower_leg": (76, 0, 0),
    }),
}  # fmt: skip
# name: (how often, the left arm's turns, where its wrist goes, as a point on the mean body's rest pose)
ARMS: dict[str, tuple[float, Turns, tuple[float, float, float] | None]] = {
    "hanging": (0.5, {"upper_arm": (-4, 0, -7), "lower_arm": (-4, 0, 0)}, None),
    "on hip": (0.13, {"upper_arm": (-22, 55, 28), "lower_arm": (70, 0, 0), "hand": (0, 0, 25)}, (0.21, 1.02, 0.02)),
    "at pocket": (0.17, {"upper_arm": (-12, 45, 8), "lower_arm": (30, 0, 0)}, (0.18, 0.95, 0.09)),
    "carrying": (0.14, {"upper_arm": (0, 30, 0), "lower_arm": (72, 0, 0)}, None),
    "raised": (0.04, {"upper_arm": (25, 20, 8), "lower_arm": (100, 0, 0)}, None),
    "out": (0.02, {"upper_arm": (5, 0, 35)}, None),
}
FOLDED: Turns = {
    "left_shoulder": (10, 0, 3), "left_upper_arm": (38, 70, 0), "left_lower_arm": (80, 0, 0),
    "right_shoulder": (10, 0, 3), "right_upper_arm": (24, 70, 0), "right_lower_arm": (62, 0, 0),
}  # fmt: skip
FOLDED_WRISTS = {"left": (-0.05, 1.2, 0.22), "right": (0.04, 1.09, 0.17)}
FOLDED_SHARE = 0.1
SPREAD_SHARE = 0.15  # arms held clear of the body, from an A to a T, as a scanner asks


@dataclass(frozen=True, eq=False)
class Stance:
    name: str
    angles: Angles
    wrists: dict[str, Float[np.ndarray, "3"]]  # by side: where on the trunk the hand should come to rest

    @property
    def seated(self) -> bool:
        return self.name.startswith("seated")


def random_stance(random: np.random.Generator, motions: Sequence[Motion] = ()) -> Stance:
    """Facing +Z. Limbs may still pass through each other: see `clearing`."""
    stance = _from_clip(random, motions) if random.random() < CLIP_SHARE and motions else _built_in(random)
    angles = stance.angles.clip(pose.LOWEST.numpy(), pose.HIGHEST.numpy())
    angles[0, 1] = 0
    if random.random() < 0.5:
        return Stance(stance.name, angles, stance.wrists)
    wrists = {opposite(side): place * (-1, 1, 1) for side, place in stance.wrists.items()}
    return Stance(stance.name, pose.mirrored(angles), wrists)


def _from_clip(random: np.random.Generator, motions: Sequence[Motion]) -> Stance:
    frames = motions[int(random.integers(len(motions)))].rotations
    return Stance("clip", anatomical_angles(frames[random.integers(len(frames))]), {})


def _built_in(random: np.random.Generator) -> Stance:
    legs = str(random.choice(list(LEGS), p=[share for share, _ in LEGS.values()]))
    effort = random.uniform(0.9, 1.1) if legs == "seated" else random.uniform(0.6, 1.25)
    jitter = JITTER * pose.SPREAD.numpy() * random.normal(size=(BODY_JOINTS, 3))
    jitter[[JOINT["neck"], JOINT["head"]]] *= 2
    jitter[[JOINT[x] for x in JOINT_NAMES if x.endswith(("leg", "hips"))]] *= 0.55
    angles = pose.USUAL.numpy() + jitter + effort * _radians(LEGS[legs][1])
    if random.random() < FOLDED_SHARE:
        wrists = {side: np.array(place) for side, place in FOLDED_WRISTS.items()}
        return Stance(f"{legs}, arms crossed", angles + _radians(FOLDED), wrists)

    if random.random() < SPREAD_SHARE and legs != "seated":
        lift = random.uniform(40, 80) if random.random() < 0.25 else random.uniform(8, 35)
        turns: Turns = {f"{side}_upper_arm": (0, 0, lift) for side in ("left", "right")}
        return Stance(f"{legs}, arms spread", angles + _radians(turns), {})

    arms = random.choice(list(ARMS), 2, p=[share for share, *_ in ARMS.values()]).tolist()
    arms = arms[:1] * 2 if random.random() < 0.4 else arms
    wrists = {}
    for side, arm, swing in zip(("left", "right"), arms, (-14, 16), strict=True):
        _, turns, wrist = ARMS[arm]
        angles += _radians({f"{side}_{joint}": turn for joint, turn in turns.items()})
        if legs == "seated" and arm in ("hanging", "at pocket"):
            angles += _radians({f"{side}_upper_arm": (12, 35, 0), f"{side}_lower_arm": (35 * (wrist is None), 0, 0)})
        elif wrist is not None:
            wrists[side] = random.normal(wrist, 0.012) * (1 if side == "left" else -1, 1, 1)
        elif legs == "walking":
            angles += effort * _radians({f"{side}_upper_arm": (swing, 0, 0)})
    return Stance(f"{legs}, arms {' and '.join(dict.fromkeys(arms))}", angles, wrists)


def _radians(turns: Turns) -> Angles:
    angles = np.zeros((BODY_JOINTS, 3))
    angles[[JOINT[name] for name in turns]] = np.radians(list(turns.values()))
    return angles
