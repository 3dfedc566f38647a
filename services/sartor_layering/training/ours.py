"""Trains our network."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sartor.categories import Category
from sartor.devices import fast_precision
from sartor.garments.parameters import STYLES
from sartor.muon import muon_and_adam
from sartor_layering.network import GAP_UNIT, LayeringNetwork, Prediction
from sartor_layering.normals import outward_normals
from sartor_layering.pyramid import pyramid
from sartor_layering.training.loop import Course
from sartor_layering.training.sets import Example
from sartor_layering.training.variations import Sample, askew, relit, varied

ASKED = 3000  # cells of each scan that the loss is taken at
COLOURED_SHARE, BARE_SHARE, SPARSE_SHARE = 0.25, 0.1, 0.15  # with colour, without normals, and with few points
RARE_WEIGHTS = {Category.HAIR: 1.5, Category.SHOES: 1.5, Category.BODY: 1.3, Category.DRESS: 1.2}
BENEATH_WEIGHT = 1.3  # a hidden layer is rare, and IoU is best when it is claimed a little before it is likely


class OurCourse(Course):
    network: LayeringNetwork
    peak_rate = 0.004

    def __init__(self, network: LayeringNetwork, examples: Sequence[Example], batch_size: int) -> None:
        self.network, self._examples, self._batch_size = network, examples, batch_size
        self.optimisers = muon_and_adam(network.parameters(), self.peak_rate)

    def backward(self, random: np.random.Generator) -> dict[str, Tensor]:
        """One scan at a time: their sizes differ, and one fills a processor's cache."""
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        for example in (self._examples[k] for k in random.integers(len(self._examples), size=self._batch_size)):
            prediction, truth = self._predicted(example, random)
            losses = _losses(prediction, truth, example.scan.styles)
            (torch.stack(list(losses.values())).sum() / self._batch_size).backward()
            for name, loss in losses.items():
                totals[name] += loss.detach().cpu() / self._batch_size
        return totals

    def _predicted(self, example: Example, random: np.random.Generator) -> tuple[Prediction, Sample]:
        count = random.uniform(4000, 16000) if random.random() < SPARSE_SHARE else random.uniform(20000, 55000)
        sample = askew(varied(example, int(count), random), random)
        colours = relit(sample, random) if random.random() < COLOURED_SHARE and sample.colours.any() else None
        normals = outward_normals(sample.points) if random.random() < BARE_SHARE else sample.normals
        levels = pyramid(sample.points, normals, colours)
        asked = random.integers(len(sample.points), size=ASKED)
        with fast_precision(self.network.place.weight.device):
            return self.network(levels, levels[0].members.index[asked]), sample.at(asked)


def _losses(prediction: Prediction, truth: Sample, styles: dict[Category, str]) -> dict[str, Tensor]:
    device = prediction.visible.device
    beneath = (truth.layers[:, 1:, None] == np.arange(1, len(Category))).any(1)
    visible, beneath, body, exact, over_body = (
        torch.from_numpy(x).to(device) for x in (truth.layers[:, 0], beneath, truth.body, truth.exact, truth.over_body)
    )
    weights = torch.tensor([RARE_WEIGHTS.get(x, 1.0) for x in Category], device=device)
    binary = functional.binary_cross_entropy_with_logits
    known = over_body[:, 0].isfinite()
    chart, gap = over_body.nan_to_num().split(3, 1)
    worn = [x for x in STYLES if x in styles]
    named = (-prediction.styles[x].log_softmax(0)[STYLES[x].index(styles[x])] for x in worn)
    hidden = binary(prediction.beneath[:, 1:], beneath.float(), pos_weight=torch.tensor(BENEATH_WEIGHT, device=device))
    return {
        "visible": functional.cross_entropy(prediction.visible, visible.long(), weights, label_smoothing=0.002),
        "beneath": (len(Category) - 1) * hidden,
        "body": 0.7 * binary(prediction.beneath[:, 0], body.float(), exact.float()),
        "chart": 4 * (known * (prediction.chart - chart).norm(dim=1)).mean(),
        "gap": 0.3 * (known * exact * (prediction.gap - gap[:, 0].clamp(-0.02, 0.12)).abs()).mean() / GAP_UNIT,
        "style": 0.04 * sum(named, torch.zeros((), device=device)),
    }
