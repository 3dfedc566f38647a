"""What the network is trained to get right."""

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from sartor import estimate
from sartor_perception.backbone import STRIDE, Features
from sartor_perception.estimator import PIXEL_UNIT, patch_centres
from sartor_perception.layers import CONTEXT_WIDTH
from sartor_perception.network import SCENERY, Heads
from sartor_perception.training.batches import FIRST_CATEGORY
from sartor_perception.training.views import Crops, View

EDGE_WEIGHT = 2.0
WORN_SHARE = 0.005  # of the person's pixels
COARSE_STEP = 12  # pixels between the labels that the context is judged on
HEAT_SPREAD = 0.6 * STRIDE
ESTIMATE_WEIGHTS = {"lines": 1.5, "angles": 1.0, "shape": 0.4, "garments": 0.5}

Terms = dict[str, Float[Tensor, ""]]


class Loss(nn.Module):
    def __init__(self, heads: Heads, allowed: Bool[Tensor, "styles classes"]) -> None:
        super().__init__()
        self.heads, self.allowed = heads, allowed
        # Telling jeans from leggings and coats from blazers teaches the features more than our categories do.
        self.name_style = nn.Conv2d(CONTEXT_WIDTH, len(allowed), 1)

    def forward(self, view: View) -> Terms:
        features, heads, styles = (
            Features(view["patches"].permute(0, 3, 1, 2), view["summary"]),
            self.heads,
            view["styles"],
        )
        made = slice(-len(view["values"]), None)
        context = heads.context(features)
        solid = heads.solid_context(Features(features.patches[made], features.summary[made]))
        sparse = styles[:, COARSE_STEP // 2 :: COARSE_STEP, COARSE_STEP // 2 :: COARSE_STEP].long()
        coarse, named = (
            F.interpolate(layer(context).float(), sparse.shape[1:], mode="bilinear")
            for layer in (heads.parser.coarse, self.name_style)
        )
        crop = Crops(context, sparse > 0)
        image, styles = crop(view["image"]) / 255, crop(styles).long()
        # A pixel of the result covers four of the labels: any one of them is a fair sample.
        row, column = torch.randint(2, (2,)).tolist()
        surface = heads.surface(crop(solid), image[made])
        person, centres = (
            (styles[made, None] >= FIRST_CATEGORY).float(),
            np.s_[..., STRIDE // 4 :: STRIDE // 2, STRIDE // 4 :: STRIDE // 2],
        )
        at_centres = (view["styles"][made, None, ::2, ::2][centres] >= FIRST_CATEGORY).float()
        rough = _surface(heads.surface.coarse(solid).float(), view["surface"][centres], at_centres)
        return {
            "labels": self._labelling(heads.parser(crop(context), image), styles[:, row::2, column::2], EDGE_WEIGHT),
            "coarse": self._labelling(coarse, sparse, 0.0),
            "styles": 0.4 * F.cross_entropy(named, sparse),
            "outfit": 0.15 * self._outfit(heads.worn_logits(features, context), sparse),
            **_surface(surface, crop(view["surface"].float()), F.avg_pool2d(person, 2)),
            "rough": 0.5 * torch.stack(list(rough.values())).sum(),
            **self._estimates(solid, view["keypoints"], view["values"]),
        }

    def _labelling(self, logits: Float[Tensor, "B classes H W"], styles: Int[Tensor, "B H W"], edges: float) -> Tensor:
        allowed, probabilities = self.allowed.float()[styles], logits.permute(0, 2, 3, 1).softmax(dim=3)
        certain = (self.allowed.sum(dim=1) == 1)[styles][..., None]
        near_edge = (styles != styles.roll((1, 1), (1, 2))) | (styles != styles.roll((-1, -1), (1, 2)))
        likely = probabilities * allowed
        pixel = -((likely.sum(dim=3) + 1e-6).log() * (1 + edges * near_edge)).mean()
        shared, either = ((x * certain).sum(dim=(1, 2)).sum(dim=0) for x in (likely, probabilities + allowed))
        return pixel + 0.5 * (1 - ((shared + 30) / (either - shared + 30)).mean())

    def _outfit(self, logits: Float[Tensor, "B categories"], styles: Int[Tensor, "B H W"]) -> Tensor:
        allowed = self.allowed[styles][..., :SCENERY]
        areas = (allowed & (self.allowed.sum(dim=1) == 1)[styles][..., None]).sum(dim=(1, 2))
        worn = areas > WORN_SHARE * areas.sum(dim=1, keepdim=True)
        known = worn | ~allowed.any(dim=(1, 2))
        return F.binary_cross_entropy_with_logits(logits, worn.float(), known.float())

    def _estimates(
        self, context: Float[Tensor, "B C h w"], keypoints: Float[Tensor, "B K 2"], values: Float[Tensor, "B E"]
    ) -> Terms:
        guess, centres = self.heads.estimator(context), patch_centres(context)
        in_view = ((keypoints > 0) & (keypoints < centres[-1] + STRIDE / 2)).all(2)
        heat = (-(keypoints[:, :, None] - centres).square().sum(3) / (2 * HEAT_SPREAD**2)).log_softmax(2)
        missed = (guess.keypoints - keypoints).abs().mean(2)
        terms = {
            "heat": 0.3 * _mean((heat.exp() * (heat - guess.heat)).sum(2), in_view),
            "keypoints": 3 * _mean(missed, in_view) / PIXEL_UNIT,
        }
        known, wrong = ~values.isnan(), (guess.values - values.nan_to_num()).abs()
        parts = zip(wrong.split(estimate.SIZES, 1), known.split(estimate.SIZES, 1), strict=True)
        for (name, weight), part in zip(ESTIMATE_WEIGHTS.items(), parts, strict=True):
            terms[name] = weight * _mean(*part)
        doubt = (
            _mean(_misjudged(wrong, guess.errors, 0.01), known) + _misjudged(missed, guess.keypoint_errors, 1).mean()
        )
        return terms | {"doubt": 0.05 * doubt}


def _surface(guess: Float[Tensor, "B 7 h w"], truth: Float[Tensor, "B 7 h w"], share: Tensor) -> Terms:
    """Distances, not their squares: a median keeps creases that a mean would blur."""
    wrong = guess - truth
    front, back, depth = ((x.square().sum(1, True) + 1e-4).sqrt() for x in wrong.split(3, 1))
    return {"front": 2 * _mean(front, share), "back": 1 * _mean(back, share), "depth": 1 * _mean(depth, share)}


def _misjudged(error: Tensor, expected: Tensor, least: float) -> Tensor:
    """Laplace's negative log-likelihood, which is least where the expected error is the mean one."""
    return (error.detach() + least) / expected + expected.log()


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
