"""Pose, shape and camera from keypoints, under a prior of how people stand."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body import pose, rig
from sartor.body.model import ANNY, KEYPOINT, BodyModel
from sartor.body.rig import SIDES
from sartor.estimate import ENDS, STARTS
from sartor.geometry.mesh import ramp, unit
from sartor.observation import Observation
from sartor.rendering.camera import Camera
from sartor_templates.cues import LANDMARK_NUMBERS, Belief, cues_of
from sartor_templates.figure import Figure
from sartor_templates.least_squares import robust, solve

LIMIT_SOFTNESS = np.radians(1.5)
HEAD_SWAY, HIP_SWAY = 0.035, 0.05  # metres from over the feet
TILT_SPREAD = np.radians([5.0, 1.5])
USUAL_GRIP, GRIP_SPREAD = 0.5, 0.8
STEPS = 25


class KeypointFit:
    """Least squares: each residual is in units of its usual error."""

    def __init__(self, body: BodyModel, observation: Observation, camera: Camera) -> None:
        self._body, self._camera = body, camera
        self._cues = cues_of(observation, shape_is_known=body.source == ANNY)
        self._guess = observation.keypoints_3d[LANDMARK_NUMBERS]
        knees = observation.keypoints[LANDMARK_NUMBERS][[KEYPOINT[f"{side}_knee"] for side in SIDES]]
        knees_in_photo = ((knees >= 0) & (knees <= camera.size)).all(1).any()
        thighs = unit(np.stack([self._between(f"{side}_knee", f"{side}_hip") for side in SIDES]))
        self._standing = float(ramp(thighs[:, 1].max(keepdims=True), 0.6, 0.8)[0]) if knees_in_photo else 1.0

    def residuals(self, figure: Figure, transforms: Float[Tensor, "*B J 3 4"]) -> Float[Tensor, "*B R"]:
        upright = figure.keypoints(transforms)
        points = rig.apply(figure.to_camera()[..., None, :, :].expand(*upright.shape, 4), upright)
        screen = self._camera.project(points)
        lines = torch.nn.functional.normalize(points[..., ENDS, :] - points[..., STARTS, :], dim=-1)
        cues, angles, lowest, highest = self._cues, figure.angles, pose.LOWEST.to(screen), pose.HIGHEST.to(screen)
        miss = _surprise(screen[..., :2], cues.keypoints) * screen[..., 2:] / self._camera.focal
        return torch.cat(
            [
                robust(miss, 2).flatten(-2),
                robust(_surprise(lines[..., 2], cues.slopes), 2),
                robust(_surprise(angles, cues.angles), 1.5).flatten(-2),
                ((angles - angles.clamp(lowest, highest)) / LIMIT_SOFTNESS).flatten(-2),
                self._balance(upright),
                _surprise(figure.shape, cues.shape),
                figure.tilt / screen.new_tensor(TILT_SPREAD),
                (figure.grips - USUAL_GRIP) / GRIP_SPREAD,
                (figure.grips - figure.grips.clamp(-0.8, 1.5)) / 0.05,
            ],
            -1,
        )

    def solve(self) -> Figure:
        return Figure(self._body, solve(self.at, self._start(), STEPS).float())

    def at(self, vectors: Float[Tensor, "N P"]) -> Float[Tensor, "N R"]:
        figure = Figure(self._body, vectors)
        return self.residuals(figure, figure.upright_transforms())

    def _balance(self, points: Float[Tensor, "*B K 3"]) -> Float[Tensor, "*B 5"]:
        """Someone standing has head and hips over the feet, and usually both feet on the floor."""

        def pair(name: str) -> Tensor:
            return points[..., [KEYPOINT[f"{side}_{name}"] for side in SIDES], :]

        feet = (0.8 * pair("ankle") + 0.2 * pair("toe")).mean(-2)
        head, hips = ((pair(name).mean(-2) - feet)[..., ::2] for name in ("ear", "hip"))
        step = torch.minimum(pair("toe"), pair("heel"))[..., 1].diff(dim=-1)
        return torch.cat(
            [self._standing * head / HEAD_SWAY, self._standing * hips / HIP_SWAY, robust(step / 0.015, 1)], -1
        )

    def _between(self, start: str, end: str) -> Float[np.ndarray, "3"]:
        return self._guess[KEYPOINT[end]] - self._guess[KEYPOINT[start]]

    def _start(self) -> Float[Tensor, "P"]:
        seen, angles = self._cues.keypoints.value, self._cues.angles.value.copy()
        across = seen[STARTS[:2]] - seen[ENDS[:2]]  # shoulders and hips
        towards = float(np.clip(-self._cues.slopes.value[:2].mean(), -0.95, 0.95))
        angles[0, 1] = np.arctan2(-towards, np.copysign(np.sqrt(1 - towards**2), across[:, 0].sum()))
        for side in SIDES:
            thigh, shin = (rig.JOINT[f"{side}_{x}_leg"] for x in ("upper", "lower"))
            angles[[thigh, shin], 0] += (1 - self._standing) * ((-1.4, 1.4) - angles[[thigh, shin], 0])
        depth = self._camera.focal * np.linalg.norm(self._guess[:, :2].std(0)) / np.linalg.norm(seen.std(0))
        x, y = (seen[[KEYPOINT["left_hip"], KEYPOINT["right_hip"]]].mean(0) - self._camera.centre) / self._camera.focal
        return torch.tensor(
            [*angles.flatten(), *self._cues.shape.value, x, -y, np.log(depth), 0, 0, USUAL_GRIP, USUAL_GRIP]
        ).double()


def _surprise(values: Tensor, belief: Belief) -> Tensor:
    return (values - values.new_tensor(belief.value)) / values.new_tensor(belief.spread)
