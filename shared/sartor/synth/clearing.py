"""Fits a stance to one body: hands reach their places, and limbs leave room for cloth between them."""

from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.body import pose, rig
from sartor.body.rig import JOINT, SIDES
from sartor.geometry.mesh import Points, vertex_normals
from sartor.outfit import Layer
from sartor.synth.stances import Angles, Stance

Transforms = Float[np.ndarray, "N J 3 4"]
Residuals = Float[np.ndarray, "N R"]

ITERATIONS = 8
RELUCTANCE = 0.03  # metres of overlap that weigh as much as a radian away from the stance
REACHING = 0.25  # the weight of a hand's place against an overlap
# Each limb as spheres: the bone, the joint that it runs to, and how far along they lie.
ARM = (
    ("upper_arm", "lower_arm", (0.85, 1.0)),
    ("lower_arm", "hand", (0.15, 0.3, 0.45, 0.6, 0.75, 0.9)),
    ("hand", "index_1", (0.3, 0.9)),
    ("hand", "little_1", (0.5, 1.0)),
    *((f"{finger}_2", f"{finger}_3", (0.0, 2.0)) for finger in rig.FINGERS),
)
LEG = (("upper_leg", "lower_leg", (0.55, 0.7, 0.85, 1.0)), ("lower_leg", "foot", tuple(np.linspace(0.1, 1, 9))))
FOOT = ((0, -0.035, -0.01), (0, -0.035, 0.05), (0, -0.045, 0.1), (0, -0.045, 0.15))  # from the ankle


def cleared(stance: Stance, body: Layer, joints: Points, standard: Points, room: float) -> Angles:
    """`standard` is the mean body's vertices, and `room` the metres to leave for cloth."""
    legs, arms = ([_Spheres(body, joints, side, limb) for side in SIDES] for limb in (LEG, ARM))

    def between_legs(transforms: Transforms) -> Residuals:
        return legs[0].overlaps(legs[1], transforms, 0.02)

    angles = _solved(stance.angles, joints, {"upper_leg": (0, 2), "lower_leg": (0,)}, between_legs)
    skinning = np.tensordot(body.weights, _transforms(angles[None], joints)[0], 1)
    posed = np.einsum("vij,vj->vi", skinning[..., :3], body.vertices) + skinning[..., 3]
    trunk = rig.share(body.weights, "left_upper_arm", "right_upper_arm") < 0.15
    surface, normals = posed[trunk], vertex_normals(posed, body.faces)[trunk]
    tree, goals = KDTree(surface), {}
    for side, place in stance.wrists.items():
        nearest = np.linalg.norm(standard[trunk] - place, axis=1).argmin()
        goals[JOINT[f"{side}_hand"]] = surface[nearest] + skinning[trunk][nearest, :, :3] @ (
            place - standard[trunk][nearest]
        )

    def about_arms(transforms: Transforms) -> Residuals:
        found = [arms[0].overlaps(arms[1], transforms, room)]
        for arm in arms:
            centres = arm.centres(transforms)
            nearest = tree.query(centres[0])[1]
            away = centres - surface[nearest]
            height = np.linalg.norm(away, axis=-1) * np.sign((away * normals[nearest]).sum(-1))
            found.append(np.maximum(arm.radii + room * arm.needs - height, 0))
        found += [REACHING * (transforms[:, hand] @ [*joints[hand], 1] - goal) for hand, goal in goals.items()]
        return np.hstack(found)

    return _solved(angles, joints, {"upper_arm": (0, 1, 2), "lower_arm": (0,), "hand": (2,)}, about_arms)


class _Spheres:
    def __init__(
        self, body: Layer, joints: Points, side: str, limb: tuple[tuple[str, str, tuple[float, ...]], ...]
    ) -> None:
        bones = [(JOINT[f"{side}_{a}"], JOINT[f"{side}_{b}"], share) for a, b, shares in limb for share in shares]
        spheres = [(a, joints[a] + share * (joints[b] - joints[a])) for a, b, share in bones]
        if limb is LEG:
            spheres += [(JOINT[f"{side}_foot"], joints[JOINT[f"{side}_foot"]] + offset) for offset in FOOT]
        self._bones, centres = (np.array(column) for column in zip(*spheres, strict=True))
        skin = body.vertices[rig.share(body.weights, f"{side}_{limb[0][0]}") > 0.5]
        self.radii = KDTree(skin).query(centres, 24)[0].mean(1)
        # Bones are off centre, so each sphere moves to the middle of the slice of skin round it.
        for number, (a, b, _) in enumerate(bones):
            if b == a + 1 and a < rig.BODY_JOINTS:
                along = (joints[b] - joints[a]) / np.linalg.norm(joints[b] - joints[a])
                ring = skin[np.abs((skin - centres[number]) @ along).argsort()[:40]]
                centres[number] = (ring.min(0) + ring.max(0)) / 2
                self.radii[number] = np.linalg.norm(np.cross(ring - centres[number], along), axis=1).mean()
        # An upper arm presses into the side, and keeping it clear would hold the whole arm out.
        self.needs = np.where(self._bones == JOINT[f"{side}_upper_arm"], 0.5, 1.0)
        self._centres = np.c_[centres, np.ones(len(centres))]

    def centres(self, transforms: Transforms) -> Float[np.ndarray, "N S 3"]:
        return np.einsum("nsij,sj->nsi", transforms[:, self._bones], self._centres)

    def overlaps(self, other: "_Spheres", transforms: Transforms, room: float) -> Residuals:
        apart = np.linalg.norm(self.centres(transforms)[:, :, None] - other.centres(transforms)[:, None], axis=-1)
        return np.maximum(self.radii[:, None] + other.radii + room - apart, 0).reshape(len(transforms), -1)


def _transforms(angles: Float[np.ndarray, "N A 3"], joints: Points) -> Transforms:
    rest = torch.tensor(joints, dtype=torch.float64).expand(len(angles), -1, -1)
    return rig.skinning_transforms(rest, pose.rotations(torch.tensor(angles).double()), 0 * rest[:, 0]).numpy()


def _solved(
    start: Angles, joints: Points, free: dict[str, tuple[int, ...]], residuals: Callable[[Transforms], Residuals]
) -> Angles:
    """Gauss-Newton, with every finite difference in one batch."""
    unknowns = [3 * JOINT[f"{side}_{name}"] + axis for side in SIDES for name, axes in free.items() for axis in axes]
    nudges = np.vstack([np.zeros(start.size), 1e-4 * np.eye(start.size)[unknowns]]).reshape(-1, *start.shape)
    angles = start.copy()
    for _ in range(ITERATIONS):
        values = residuals(_transforms(angles + nudges, joints))
        slopes = (values[1:] - values[0]) / 1e-4
        gradient = slopes @ values[0] + RELUCTANCE**2 * (angles - start).flat[unknowns]
        step = np.linalg.solve(slopes @ slopes.T + 4 * RELUCTANCE**2 * np.eye(len(unknowns)), gradient)
        angles.flat[unknowns] -= step.clip(-0.2, 0.2)
        angles = angles.clip(pose.LOWEST.numpy(), pose.HIGHEST.numpy())
    return angles
