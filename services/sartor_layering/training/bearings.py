"""Trains the compass, on people in every frame and on things that are not a whole person."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from sartor.body.model import HEIGHT
from sartor.devices import fast_precision
from sartor.geometry.mesh import Points, unit
from sartor.muon import muon_and_adam
from sartor_layering.compass import POINTS, USUAL_STATURE, Compass, Patches, patches
from sartor_layering.training.loop import Course
from sartor_layering.training.sets import Example
from sartor_layering.training.variations import varied

NOBODY_SHARE = 0.2
KEPT, RENEWED = 4000, 2  # clouds that batches are drawn from, and new ones at each step


class CompassCourse(Course):
    network: Compass
    peak_rate = 0.004

    def __init__(self, network: Compass, examples: Sequence[Example], batch_size: int) -> None:
        self.network, self._examples, self._batch_size = network, examples, batch_size
        self.optimisers = muon_and_adam(network.parameters(), self.peak_rate)
        self._clouds: list[tuple[Patches, bool]] = []

    def backward(self, random: np.random.Generator) -> dict[str, Tensor]:
        self._clouds = [*(self._cloud(random) for _ in range(RENEWED)), *self._clouds[:KEPT]]
        chosen = (self._clouds[k] for k in random.integers(len(self._clouds), size=self._batch_size))
        device, batch = (
            self.network.place.weight.device,
            zip(*(_turned(x, whole, random) for x, whole in chosen), strict=True),
        )
        features, truth = (torch.from_numpy(np.stack(x)).to(device) for x in batch)
        with fast_precision(device):
            answers = self.network(features)
        errors = (answers - truth) * truth[:, 7:]
        losses = {
            "up": 2 * errors[:, :3].norm(dim=1).mean(),
            "forwards": errors[:, 3:6].norm(dim=1).mean(),
            "stature": 3 * errors[:, 6].abs().mean(),
            "person": 0.5 * functional.binary_cross_entropy_with_logits(answers[:, 7], truth[:, 7]),
        }
        torch.stack(list(losses.values())).sum().backward()
        return losses

    def _cloud(self, random: np.random.Generator) -> tuple[Patches, bool]:
        example = self._examples[int(random.integers(len(self._examples)))]
        if random.random() > NOBODY_SHARE:
            return patches(varied(example, 2 * POINTS, random).points), True
        if random.random() < 0.7:
            return patches(_thing(random)), False
        points = example.scan.points  # a head, a bust or legs
        order = np.argsort(points[:, 1] * random.choice((-1, -1, 1)))
        return patches(points[np.sort(order[: int(len(points) * random.uniform(0.08, 0.4))])]), False


def _turned(cloud: Patches, person: bool, random: np.random.Generator) -> tuple[np.ndarray, Float[np.ndarray, "8"]]:
    turn = Rotation.from_rotvec(random.normal(0, 0.06, 3)).as_matrix() * random.choice((-1, 1), 3)
    _, up, forwards = (turn @ cloud.axes).T
    stature = np.log(HEIGHT / cloud.radius / USUAL_STATURE)
    return cloud.features(turn), np.array([*up, *forwards, stature, person], np.float32)


def _thing(random: np.random.Generator) -> Points:
    """A heap of boxes, eggs, drums, sheets and mists, often long and upright as a person is."""
    parts, long = [], np.array([1, random.choice((1, random.uniform(2, 6))), 1])
    for _ in range(random.choice((1, 1, 2, 3, 5, 8))):
        directions = random.normal(size=(POINTS, 3))
        around, along = random.choice((2, 2, 12), 2)
        ring = np.linalg.norm(directions[:, ::2], around, axis=1)
        shell = directions / np.linalg.norm(np.c_[ring, directions[:, 1]], along, axis=1, keepdims=True)
        shape = (shell, shell, shell, unit(directions) * (1, 1, 0), random.uniform(-1, 1, (POINTS, 3)))[
            random.integers(5)
        ]
        turn = Rotation.from_rotvec(random.normal(0, random.choice((0, 1)), 3)).as_matrix()
        parts.append((shape * np.exp(random.normal(0, 0.5, 3)) @ turn + random.normal(0, 0.7, 3)) * long)
    return random.permutation(np.vstack(parts))
