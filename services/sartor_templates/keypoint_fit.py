"""Pose, shape and camera from keypoints, under a prior of how people stand."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body import pose, rig
from sartor.body.model import KEYPOINT, KEYPOINT_JOINTS, SHAPES, BodyModel
from sartor.body.rig import SIDES
from sartor.geometry.mesh import ramp, unit
from sartor.observation import Observation
from sartor.rendering.camera import Camera
from sartor_templates.figure import Figure

# BlazePose's numbers for the left and the right one, and how far in metres it is usually from ours.
LANDMARKS = {
    "nose": (0, 0, 0.008), "eye": (2, 5, 0.008), "ear": (7, 8, 0.016), "shoulder": (11, 12, 0.025),
    "elbow": (13, 14, 0.02), "wrist": (15, 16, 0.018), "index": (19, 20, 0.035), "little": (17, 18, 0.035),
    "hip": (23, 24, 0.04), "knee": (25, 26, 0.028), "ankle": (27, 28, 0.022), "heel": (29, 30, 0.03),
    "toe": (31, 32, 0.025),
}  # fmt: skip
LANDMARK_NUMBERS = [int(LANDMARKS[name.split("_")[-1]][name.startswith("right")]) for name in KEYPOINT_JOINTS]
LANDMARK_ERRORS = np.array([LANDMARKS[name.split("_")[-1]][2] for name in KEYPOINT_JOINTS])
# Lines whose slope in depth BlazePose estimates: its bias and usual error, as sines, measured on synthetic people.
LINES = {
    **{(f"left_{x}", f"right_{x}"): (0.0, error) for x, error in (("shoulder", 0.12), ("hip", 0.12), ("ear", 0.15))},
    **{
        (f"{side}_{start}", f"{side}_{end}"): (bias, error)
        for side in SIDES
        for start, end, bias, error in (
            ("shoulder", "elbow", 0.0, 0.24), ("elbow", "wrist", 0.12, 0.3), ("hip", "knee", 0.0, 0.17),
            ("knee", "ankle", -0.18, 0.17), ("heel", "toe", -0.06, 0.2),
        )
    },
}  # fmt: skip
LIMIT_SOFTNESS = np.radians(1.5)
TILT_SPREAD = np.radians([5.0, 1.5])
STEPS = 25


class KeypointFit:
    """Least squares: each residual is in units of its usual error."""

    def __init__(self, body: BodyModel, observation: Observation, camera: Camera) -> None:
        self._body, self._camera = body, camera
        seen, self._guess = observation.keypoints[LANDMARK_NUMBERS], observation.keypoints_3d[LANDMARK_NUMBERS]
        x, y = seen.T
        in_photo = (x >= 0) & (y >= 0) & (x <= camera.size[0]) & (y <= camera.size[1])
        trust = np.interp(observation.confidence[LANDMARK_NUMBERS], (0, 0.02, 1), (0.01, 0.3, 1)) * np.where(
            in_photo, 1, 0.15
        )
        self._starts, self._ends = ([KEYPOINT[line[k]] for line in LINES] for k in (0, 1))
        self._seen = torch.tensor(seen, dtype=torch.float32)
        self._precision = torch.tensor(trust / LANDMARK_ERRORS, dtype=torch.float32)
        bias, error = np.array(list(LINES.values())).T
        self._slopes = torch.tensor(unit(self._guess[self._ends] - self._guess[self._starts])[:, 2] - bias).float()
        self._slope_precision = torch.tensor(trust[self._ends] / error, dtype=torch.float32)
        thighs = unit(np.stack([self._between(f"{side}_knee", f"{side}_hip") for side in SIDES]))
        knees_in_photo = in_photo[[KEYPOINT[f"{side}_knee"] for side in SIDES]].any()
        self._standing = float(ramp(thighs[:, 1].max(keepdims=True), 0.6, 0.8)[0]) if knees_in_photo else 1.0

    def residuals(self, figure: Figure, transforms: Float[Tensor, "*B J 3 4"]) -> Float[Tensor, "*B R"]:
        upright = figure.keypoints(transforms)
        points = rig.apply(figure.to_camera()[..., None, :, :].expand(*upright.shape, 4), upright)
        screen = self._camera.project(points)
        miss = (screen[..., :2] - self._seen.to(screen)) * screen[..., 2:] / self._camera.focal
        lines = torch.nn.functional.normalize(points[..., self._ends, :] - points[..., self._starts, :], dim=-1)
        usual, spread, lowest, highest = (x.to(screen) for x in (pose.USUAL, pose.SPREAD, pose.LOWEST, pose.HIGHEST))
        angles = figure.angles
        return torch.cat(
            [
                _robust(miss * self._precision.to(miss)[:, None], 2).flatten(-2),
                _robust((lines[..., 2] - self._slopes.to(lines)) * self._slope_precision.to(lines), 2),
                _robust((angles - usual) / spread, 1.5).flatten(-2),
                ((angles - angles.clamp(lowest, highest)) / LIMIT_SOFTNESS).flatten(-2),
                self._balance(upright),
                figure.shape,
                figure.tilt / screen.new_tensor(TILT_SPREAD),
            ],
            -1,
        )

    def solve(self) -> Figure:
        """Levenberg-Marquardt."""
        vector, damping = self._start(), 10.0
        for _ in range(STEPS):
            residuals, jacobian = self.linearised(vector)
            curvature, slope = jacobian.T @ jacobian, jacobian.T @ residuals
            dampings = damping * torch.tensor([0.2, 1, 5, 25.0]).double()
            damped = curvature + dampings[:, None, None] * torch.eye(len(vector))
            trials = torch.cat([vector - torch.linalg.solve(damped, slope.expand(4, -1)), vector[None]])
            best = int(self._at(trials).square().sum(-1).argmin())
            vector, damping = trials[best], float(dampings[best]) if best < 4 else 100 * damping
        return Figure(self._body, vector.float())

    def linearised(self, vector: Float[Tensor, "P"]) -> tuple[Float[Tensor, "R"], Float[Tensor, "R P"]]:
        """Differences in one batch are far quicker than autograd's Jacobian."""
        step = 1e-6
        values = self._at(vector.double() + step * torch.eye(len(vector) + 1).double()[:, 1:].to(vector.device))
        return values[0], (values[1:] - values[0]).T / step

    def _at(self, vectors: Float[Tensor, "N P"]) -> Float[Tensor, "N R"]:
        figure = Figure(self._body, vectors)
        return self.residuals(figure, figure.upright_transforms())

    def _balance(self, points: Float[Tensor, "*B K 3"]) -> Float[Tensor, "*B 5"]:
        """Someone standing has head and hips over the feet, and usually both feet on the floor."""

        def pair(name: str) -> Tensor:
            return points[..., [KEYPOINT[f"{side}_{name}"] for side in SIDES], :]

        feet = (0.8 * pair("ankle") + 0.2 * pair("toe")).mean(-2)
        head, hips = ((pair(name).mean(-2) - feet)[..., ::2] for name in ("ear", "hip"))
        step = torch.minimum(pair("toe"), pair("heel"))[..., 1].diff(dim=-1)
        return torch.cat([self._standing * head / 0.035, self._standing * hips / 0.05, _robust(step / 0.015, 1)], -1)

    def _between(self, start: str, end: str) -> Float[np.ndarray, "3"]:
        return self._guess[KEYPOINT[end]] - self._guess[KEYPOINT[start]]

    def _start(self) -> Float[Tensor, "P"]:
        across = self._between("right_shoulder", "left_shoulder") + self._between("right_hip", "left_hip")
        angles = pose.USUAL.clone()
        angles[0, 1] = float(np.arctan2(-across[2], across[0]))
        for side in SIDES:
            angles[rig.JOINT[f"{side}_upper_leg"], 0] -= 1.4 * (1 - self._standing)
            angles[rig.JOINT[f"{side}_lower_leg"], 0] += 1.4 * (1 - self._standing)
        seen = self._seen.numpy()
        depth = self._camera.focal * np.linalg.norm(self._guess[:, :2].std(0)) / np.linalg.norm(seen.std(0))
        x, y = (seen[[KEYPOINT["left_hip"], KEYPOINT["right_hip"]]].mean(0) - self._camera.centre) / self._camera.focal
        return torch.tensor([*angles.flatten().tolist(), *[0] * SHAPES, x, -y, np.log(depth), 0, 0]).double()


def _robust(residuals: Tensor, scale: float) -> Tensor:
    """Squares to a loss that is quadratic within `scale` and linear beyond."""
    return residuals * (2 / (1 + (1 + (residuals / scale) ** 2).sqrt())).sqrt()
