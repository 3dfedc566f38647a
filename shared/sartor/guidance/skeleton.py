"""Skeleton pictures in the convention that the OpenPose ControlNet was trained on."""

import colorsys

import cv2
import numpy as np
import torch
from jaxtyping import UInt8

from sartor.body import rig
from sartor.body.model import HEIGHT
from sartor.geometry.mesh import Points, unit
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.kernels import NEAR

_SIDES = ("right", "left")
KEYPOINTS = (
    "nose",
    "neck",
    *(f"{side}_{name}" for side in _SIDES for name in ("shoulder", "elbow", "wrist")),
    *(f"{side}_{name}" for side in _SIDES for name in ("hip", "knee", "ankle")),
    *(f"{side}_{name}" for name in ("eye", "ear") for side in _SIDES),
)
LIMBS = (
    (1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7), (1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13),
    (1, 0), (0, 14), (14, 16), (0, 15), (15, 17),
)  # fmt: skip
# Keypoint n and limb n share the nth of 18 hues.
COLOURS = [tuple(round(255 * x) for x in colorsys.hsv_to_rgb(n / 18, 1, 1)) for n in range(18)]
CANVAS, THICKNESS, LIMB_OPACITY = 512, 4, 0.6

_JOINTS = {
    "shoulder": "upper_arm", "elbow": "lower_arm", "wrist": "hand", "hip": "upper_leg", "knee": "lower_leg",
    "ankle": "foot",
}  # fmt: skip
# Left of the head: the offset from the nose's tip at the standard height, and the way that the feature faces.
_FACE = {
    "nose": ((0, 0, 0), (0, 0, 1)),
    "eye": ((0.03, 0.035, -0.03), (0.5, 0, 1)),
    "ear": ((0.075, 0.02, -0.115), (1, 0, -0.1)),
}
_TURNED_AWAY = -0.35  # a detector misses a feature that faces further from it than this cosine


class Skeleton:
    def __init__(self, outfit: Outfit) -> None:
        body = outfit.layers[0]
        head = body.vertices[rig.share(body.weights, "head") > 0.9]
        nose, scale = head[head[:, 2].argmax()], outfit.height_m / HEIGHT
        rest, facing, carriers = np.zeros((len(KEYPOINTS), 3)), np.zeros((len(KEYPOINTS), 3)), []
        for number, keypoint in enumerate(KEYPOINTS):
            side, _, name = keypoint.rpartition("_")
            carriers.append(rig.JOINT[f"{side}_{_JOINTS[name]}" if name in _JOINTS else "head"])
            rest[number] = outfit.joints[carriers[-1]]
            if name in _FACE:
                offset, facing[number] = np.multiply(_FACE[name], (-1 if side == "right" else 1, 1, 1))
                rest[number] = nose + scale * offset
        transforms = outfit.transforms[carriers]
        self.points: Points = rig.apply(transforms, torch.from_numpy(rest).float()).numpy()
        self.points[KEYPOINTS.index("neck")] = self.points[list(LIMBS[0][1:] + LIMBS[1][1:])].mean(0)
        self._facing = unit(np.einsum("kij,kj->ki", transforms[..., :3].numpy(), facing))

    @property
    def head(self) -> np.ndarray:
        """Between the ears."""
        return self.points[-2:].mean(0)

    def drawn(self, camera: Camera, under: UInt8[np.ndarray, "S S 3"] | None = None) -> UInt8[np.ndarray, "S S 3"]:
        """On black, or over a picture. The camera's picture is square."""
        screen = camera.pixels(self.points)
        points = screen[:, :2] * CANVAS / camera.size[0]
        shown = (self._facing * unit(camera.position - self.points)).sum(1) > _TURNED_AWAY
        shown &= (screen[:, 2] > NEAR) & ((points >= 0) & (points < CANVAS)).all(1)
        canvas = np.zeros((CANVAS, CANVAS, 3), np.uint8) if under is None else cv2.resize(under, (CANVAS, CANVAS))
        for number in np.flatnonzero(shown):
            cv2.circle(canvas, points[number].astype(int).tolist(), THICKNESS, COLOURS[number], cv2.FILLED)
        for (start, end), colour in zip(LIMBS, COLOURS, strict=False):
            if shown[start] and shown[end]:
                (x, y), middle = points[end] - points[start], (points[start] + points[end]) / 2
                ellipse = middle.tolist(), (float(np.hypot(x, y)), 2 * THICKNESS), float(np.degrees(np.arctan2(y, x)))
                opaque = cv2.ellipse(canvas.copy(), ellipse, colour, cv2.FILLED)
                canvas = cv2.addWeighted(opaque, LIMB_OPACITY, canvas, 1 - LIMB_OPACITY, 0)
        return cv2.resize(canvas, camera.size, interpolation=cv2.INTER_AREA)
