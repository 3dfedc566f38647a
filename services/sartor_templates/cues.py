"""All that is believed of a body before it is fitted: BlazePose, BodyNet and how people usually are, merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from sartor.body import pose
from sartor.body.model import KEYPOINT, KEYPOINT_JOINTS, SHAPES
from sartor.body.rig import SIDES, limb
from sartor.estimate import ENDS, LINES, OPPOSITES, STARTS, Estimate
from sartor.geometry.mesh import unit
from sartor.observation import Observation
from sartor_templates.hands import pixels_per_metre

# BlazePose's numbers for the left and the right one, and how far in metres it is usually from ours.
LANDMARKS = {
    "nose": (0, 0, 0.008), "eye": (2, 5, 0.008), "ear": (7, 8, 0.016), "shoulder": (11, 12, 0.025),
    "elbow": (13, 14, 0.02), "wrist": (15, 16, 0.018), "index": (19, 20, 0.035), "little": (17, 18, 0.035),
    "hip": (23, 24, 0.04), "knee": (25, 26, 0.028), "ankle": (27, 28, 0.022), "heel": (29, 30, 0.03),
    "toe": (31, 32, 0.025),
}  # fmt: skip
LANDMARK_NUMBERS = [int(LANDMARKS[name.split("_")[-1]][name.startswith("right")]) for name in KEYPOINT_JOINTS]
LANDMARK_ERRORS = np.array([LANDMARKS[name.split("_")[-1]][2] for name in KEYPOINT_JOINTS])
# The bias and usual error of BlazePose's slopes in depth, as sines, measured on synthetic people.
SLOPES = {
    "shoulder shoulder": (0.0, 0.12), "hip hip": (0.0, 0.12), "ear ear": (0.0, 0.15), "shoulder elbow": (0.0, 0.24),
    "elbow wrist": (0.12, 0.3), "hip knee": (0.0, 0.17), "knee ankle": (-0.18, 0.17), "heel toe": (-0.06, 0.2),
}  # fmt: skip
LEG_KEYPOINTS = [KEYPOINT[f"{side}_{name}"] for side in SIDES for name in ("knee", "ankle", "heel", "toe")]
LEG_JOINTS = limb("left_upper_leg") + limb("right_upper_leg")
LEGS_DISAGREE = 0.055  # metres
NO_IDEA = 1e3
# BodyNet expects the errors that it made on the synthetic people it learnt from. On other renders they are larger.
KEYPOINT_DOUBT, SLOPE_DOUBT, ANGLE_DOUBT, SHAPE_DOUBT = 2.0, 4.5, 2.0, 1.5


@dataclass(frozen=True)
class Belief:
    value: np.ndarray
    spread: np.ndarray

    def merged(self, value: np.ndarray, spread: np.ndarray) -> Belief:
        """With an independent opinion."""
        precision = self.spread**-2 + spread**-2
        return Belief((self.value / self.spread**2 + value / spread**2) / precision, precision**-0.5)


@dataclass(frozen=True)
class Cues:
    keypoints: Belief  # pixels, with a spread in metres
    slopes: Belief  # of LINES, towards the camera
    angles: Belief
    shape: Belief


def cues_of(observation: Observation, shape_is_known: bool) -> Cues:
    """`shape_is_known` says that the body model is the one that BodyNet learnt."""
    cues = _from_blazepose(observation)
    if observation.estimate is None or observation.body_keypoints is None:
        return cues
    estimate, (points, errors) = Estimate(observation.estimate), np.hsplit(observation.body_keypoints, [2])
    metre = pixels_per_metre(observation) / observation.zoom
    if _sides_are_swapped(cues.keypoints.value, points):
        cues = replace(
            cues,
            keypoints=Belief(cues.keypoints.value[OPPOSITES], 3 * cues.keypoints.spread[OPPOSITES]),
            slopes=replace(cues.slopes, spread=np.full(len(LINES), NO_IDEA)),
        )
    angle_errors = ANGLE_DOUBT * estimate.angles[1] + 0.01
    angle_errors[0, 1] = NO_IDEA  # the heading
    if _misses_crossed_legs(points / metre, cues.keypoints.value / metre, observation):
        errors = np.where(np.isin(np.arange(len(errors)), LEG_KEYPOINTS)[:, None], NO_IDEA * metre, errors)
        angle_errors[LEG_JOINTS] = NO_IDEA
    return Cues(
        cues.keypoints.merged(points, KEYPOINT_DOUBT * errors / metre),
        cues.slopes.merged(estimate.lines[0, :, 2], SLOPE_DOUBT * estimate.lines[1, :, 2]),
        cues.angles.merged(estimate.angles[0], angle_errors),
        cues.shape.merged(estimate.shape[0], SHAPE_DOUBT * estimate.shape[1]) if shape_is_known else cues.shape,
    )


def _from_blazepose(observation: Observation) -> Cues:
    seen, guess = observation.keypoints[LANDMARK_NUMBERS], observation.keypoints_3d[LANDMARK_NUMBERS]
    in_photo = ((seen >= 0) & (seen <= observation.photo_size)).all(1)
    trust = np.interp(observation.confidence[LANDMARK_NUMBERS], (0, 0.02, 1), (0.01, 0.3, 1))
    trust *= np.where(in_photo, 1, 0.15)
    kinds = [" ".join(name.split("_")[1] for name in line) for line in LINES]
    bias, error = np.array([SLOPES.get(kind, (0, NO_IDEA)) for kind in kinds]).T
    return Cues(
        Belief(seen, (LANDMARK_ERRORS / trust)[:, None]),
        Belief(unit(guess[ENDS] - guess[STARTS])[:, 2] - bias, error / trust[ENDS]),
        Belief(pose.USUAL.numpy(), pose.SPREAD.numpy()),
        Belief(np.zeros(SHAPES), np.ones(SHAPES)),
    )


def _misses_crossed_legs(
    bodynet: Float[np.ndarray, "K 2"], blazepose: Float[np.ndarray, "K 2"], observation: Observation
) -> bool:
    """In metres. BodyNet tends to uncross legs, and halfway between the two answers both are in one place."""
    if observation.confidence[LANDMARK_NUMBERS][LEG_KEYPOINTS].mean() < 0.6:
        return False
    ours, theirs = (np.linalg.norm(x - x[OPPOSITES], axis=1)[LEG_KEYPOINTS].mean() for x in (bodynet, blazepose))
    return bool(theirs > ours and np.linalg.norm(bodynet - blazepose, axis=1)[LEG_KEYPOINTS].mean() > LEGS_DISAGREE)


def _sides_are_swapped(blazepose: Float[np.ndarray, "K 2"], bodynet: Float[np.ndarray, "K 2"]) -> bool:
    """BlazePose takes some backs for fronts."""
    as_given, swapped = (np.linalg.norm(x - bodynet, axis=1).mean() for x in (blazepose, blazepose[OPPOSITES]))
    return bool(swapped < 0.6 * as_given)
