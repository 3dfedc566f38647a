"""Trains one of the paper's backbones by its section 5.1, with the heads of all five strategies at once."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from sartor.devices import fast_precision
from sartor.strategies import STRATEGIES, strategy_labels
from sartor_layering.backbones.multilayer import Multilayer, inputs
from sartor_layering.training.loop import Course
from sartor_layering.training.sets import Example

TURNS = (30, 3, 3)  # the most degrees about Y, X and Z. The paper gives no amounts.
SCALING, SHIFT = 0.1, 0.05


class PaperCourse(Course):
    network: Multilayer
    peak_rate, rise = 0.005, 0.05

    def __init__(self, network: Multilayer, examples: Sequence[Example], batch_size: int, augment: bool) -> None:
        self.network, self._examples, self._batch_size, self._augment = network, examples, batch_size, augment
        self.optimisers = [torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)]

    def backward(self, random: np.random.Generator) -> dict[str, Tensor]:
        device = next(self.network.parameters()).device
        batch = zip(*(self._drawn(random) for _ in range(self._batch_size)), strict=True)
        clouds, labels = (torch.from_numpy(np.stack(x)).to(device) for x in batch)
        with fast_precision(device):
            logits = self.network(clouds)
        pairs = zip(logits, labels.long().unbind(-1), strict=True)
        loss = torch.stack([functional.cross_entropy(x.mT, truth) for x, truth in pairs]).mean()
        loss.backward()
        return {"labels": loss}

    def _drawn(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        scan, count = self._examples[int(random.integers(len(self._examples)))].scan, self.network.backbone.points
        scan = scan.at(random.choice(len(scan.points), count, replace=len(scan.points) < count))
        assert scan.normals is not None
        cloud = inputs(scan.points, scan.normals)
        if self._augment:
            turn = Rotation.from_euler("yxz", random.uniform(-1, 1, 3) * TURNS, degrees=True).as_matrix()
            cloud[:, :3] = cloud[:, :3] @ turn * random.uniform(1 - SCALING, 1 + SCALING)
            cloud[:, :3] += random.uniform(-SHIFT, SHIFT, 3)
            cloud[:, 3:] = cloud[:, 3:] @ turn
        return cloud, np.hstack([strategy_labels(scan, number) for number in STRATEGIES])
