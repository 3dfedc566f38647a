"""Swings arms out until they clear the hips and their clothes, which a pose made for another figure ignores."""

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.body import rig
from sartor.body.rig import JOINT, PARENTS, SIDES
from sartor.categories import CLOTH, Category
from sartor.garments.blanks import arm_share
from sartor.geometry.mesh import Points, unit
from sartor.geometry.sections import Axis
from sartor.outfit import Outfit
from sartor_fitting.girdle import Girdle

Pose = Float[np.ndarray, "J 3"]

SWINGS = np.radians(np.arange(0, 36, 1.5))
RELUCTANCE = 0.06  # metres of overlap that weigh as much as a radian of swing
STRIDE = 4
_SHOULDERS = [JOINT[f"{side}_upper_arm"] for side in SIDES]


class Arms:
    def __init__(self, outfit: Outfit) -> None:
        layers = [x for x in outfit.layers if x.category in (Category.BODY, *CLOTH)]
        points = np.vstack([x.vertices[::STRIDE] for x in layers])
        weights = np.vstack([x.weights[::STRIDE] for x in layers])
        trunk = (arm_share(weights) < 0.1) & (rig.share(weights, "neck") < 0.1)
        forearms = [rig.share(weights, f"{side}_lower_arm") > 0.3 for side in SIDES]
        self._joints = torch.tensor(outfit.joints, dtype=torch.float32)
        self._parts = [(torch.from_numpy(points[x]), torch.from_numpy(weights[x])) for x in (trunk, *forearms)]

    def overlaps(self, rotations: Pose) -> list[float]:
        _, girdle, forearms = self._posed(rotations)
        return [float(_overlap(girdle, points[None])[0]) for points in forearms]

    def swings(self, rotations: Pose, allowed: list[float]) -> Float[np.ndarray, "2 3"]:
        """For each arm, the turn in its parent's frame that leaves it about `allowed` metres of overlap."""
        transforms, girdle, forearms = self._posed(rotations)
        found = []
        for joint, points, most in zip(_SHOULDERS, forearms, allowed, strict=True):
            shoulder, deepest = transforms[joint] @ [*self._joints[joint], 1], points[girdle.depth(points).argmax()]
            outward = girdle.axis.outward(girdle.axis.coordinates(deepest[None])[1])[0]
            turns = SWINGS[:, None] * unit(np.cross(deepest - shoulder, outward))
            swung = (points - shoulder) @ Rotation.from_rotvec(turns).as_matrix().mT + shoulder
            best = np.argmin(np.maximum(_overlap(girdle, swung) - most, 0) + RELUCTANCE * SWINGS)
            found.append(turns[best] @ transforms[PARENTS[joint], :, :3])
        return np.array(found)

    def _posed(self, rotations: Pose) -> tuple[np.ndarray, Girdle, list[Points]]:
        upright = torch.tensor(rotations, dtype=torch.float32)
        upright[0] = 0
        transforms = rig.skinning_transforms(self._joints, upright, torch.zeros(3))
        trunk, *forearms = (rig.apply(rig.blend(w, transforms), x).numpy() for x, w in self._parts)
        hips, neck = self._joints[0].numpy(), rig.apply(transforms, self._joints)[JOINT["neck"]].numpy()
        return transforms.numpy(), Girdle.of(Axis(hips, unit(neck - hips)), trunk), forearms


def swung(rotations: Float[np.ndarray, "*T J 3"], swings: Float[np.ndarray, "*T 2 3"]) -> Float[np.ndarray, "*T J 3"]:
    rotations = rotations.copy()
    turned = Rotation.from_rotvec(swings) * Rotation.from_rotvec(rotations[..., _SHOULDERS, :])
    rotations[..., _SHOULDERS, :] = turned.as_rotvec()
    return rotations


def _overlap(girdle: Girdle, poses: Float[np.ndarray, "K N 3"]) -> Float[np.ndarray, "K"]:
    return np.quantile(girdle.depth(poses.reshape(-1, 3)).reshape(len(poses), -1), 0.98, axis=1)
