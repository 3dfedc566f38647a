"""Finds which way a cloud stands and faces and how tall it is, in any frame and unit, or that it is nobody."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor, nn

from sartor.geometry.mesh import Points, unit
from sartor_layering import kernels
from sartor_layering.attention import Attention

POINTS, PATCHES, WIDTH = 3000, 96, 96
MIRRORS = np.array(list(product((1, -1), repeat=3)), np.float32)
USUAL_STATURE = 3.4  # in root-mean-square radii


@dataclass(frozen=True, eq=False)
class Patches:
    """A cloud on its principal axes, scaled to a radius of 1, as evenly spread patches."""

    axes: Float[np.ndarray, "3 3"]  # as rows
    radius: float
    means: Float[np.ndarray, "P 3"]
    spreads: Float[np.ndarray, "P 3 3"]

    def features(self, turn: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "P 12"]:
        spreads = (turn @ self.spreads @ turn.T).reshape(-1, 9)
        return np.hstack([self.means @ turn.T, 150 * spreads], dtype=np.float32)


def patches(points: Points) -> Patches:
    """The points must be in no order."""
    points = points[: 4 * POINTS].astype(np.float32)
    points = points[kernels.farthest(points, min(len(points), POINTS) // 2)]  # evens out the density
    points = points - points.mean(0)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    radius = float(np.sqrt(variances.sum()))
    points = points @ axes / radius
    members = np.eye(PATCHES, dtype=np.float32)[KDTree(points[:PATCHES]).query(points)[1]].T
    members /= np.maximum(members.sum(1, keepdims=True), 1)
    means = members @ points
    squares = (members @ (points[:, None] * points[:, :, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    return Patches(axes.T, radius, means, squares - means[:, None] * means[:, :, None])


@dataclass(frozen=True, eq=False)
class Bearing:
    upright: Float[np.ndarray, "3 3"]  # its rows are the person's left, up and forwards
    stature: float  # in the scan's units
    person: float  # the chance that it is a whole person


class Compass(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(12, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.place = nn.Linear(3, WIDTH)
        self.whole = nn.Sequential(*(Attention(WIDTH) for _ in range(4)), nn.LayerNorm(WIDTH))
        self.answer = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 8))

    def forward(self, features: Float[Tensor, "B P 12"]) -> Float[Tensor, "B 8"]:
        """Up, forwards, the logarithm of the stature over the usual, and the logit of a person."""
        tokens = self.embed(features) + torch.sin(self.place(4 * features[..., :3]))
        return self.answer(self.whole(tokens).mean(1)).float()

    @torch.no_grad()
    def bearing(self, points: Points) -> Bearing:
        """Principal axes have no signs, so the answer is the mean over all of them, and is the same in every frame."""
        cloud = patches(points)
        features = torch.from_numpy(np.stack([cloud.features(np.diag(signs)) for signs in MIRRORS]))
        answers = self(features.to(self.place.weight.device)).cpu().numpy().astype(np.float64)
        up, forwards = ((answers[:, k : k + 3] * MIRRORS).mean(0) @ cloud.axes for k in (0, 3))
        up = unit(up)
        left = unit(np.cross(up, forwards))
        stature = USUAL_STATURE * cloud.radius * np.exp(answers[:, 6].mean())
        person = 1 / (1 + np.exp(-answers[:, 7].mean()))
        return Bearing(np.stack([left, up, np.cross(left, up)]), float(stature), float(person))
