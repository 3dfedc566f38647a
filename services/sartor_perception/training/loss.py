"""What the parser is trained to get right: each pixel, each region, each style and the outfit."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from sartor_perception.layers import CONTEXT_WIDTH
from sartor_perception.network import SCENERY, ParserHead
from sartor_perception.training.views import View, features_of, random_crops

EDGE_WEIGHT = 2.0
WORN_SHARE = 0.005  # of the person's pixels
COARSE_STEP = 12  # pixels between the labels that the whole figure is judged on


class ParserLoss(nn.Module):
    def __init__(self, head: ParserHead, allowed: Bool[Tensor, "styles classes"]) -> None:
        super().__init__()
        self.head, self.allowed = head, allowed
        # Telling jeans from leggings and coats from blazers teaches the features more than our categories do.
        self.name_style = nn.Conv2d(CONTEXT_WIDTH, len(allowed), 1)

    def forward(self, view: View) -> Float[Tensor, ""]:
        features, styles = features_of(view), view["styles"]
        context = self.head.context(features)
        sparse = styles[:, COARSE_STEP // 2 :: COARSE_STEP, COARSE_STEP // 2 :: COARSE_STEP].long()
        coarse, named = (
            F.interpolate(layer(context).float(), sparse.shape[1:], mode="bilinear")
            for layer in (self.head.decoder.coarse, self.name_style)
        )
        context_crop, image, styles = random_crops(context, sparse > 0, features.image, styles[:, None])
        fine = self.head.decoder(context_crop, image)
        # A pixel of the result covers four of the labels: any one of them is a fair sample.
        row, column = torch.randint(2, (2,)).tolist()
        terms = [
            self._labelling(fine, styles[:, 0, row::2, column::2].long(), EDGE_WEIGHT),
            self._labelling(coarse, sparse, 0.0),
            0.4 * F.cross_entropy(named, sparse),
            0.15 * self._outfit(self.head.worn_logits(features, context), sparse),
        ]
        return torch.stack(terms).sum()

    def _labelling(self, logits: Float[Tensor, "B classes H W"], styles: Int[Tensor, "B H W"], edges: float) -> Tensor:
        allowed, probabilities = self.allowed.float()[styles], logits.permute(0, 2, 3, 1).softmax(dim=3)
        certain = (self.allowed.sum(dim=1) == 1)[styles][..., None]
        near_edge = (styles != styles.roll((1, 1), (1, 2))) | (styles != styles.roll((-1, -1), (1, 2)))
        likely = probabilities * allowed
        pixel = -((likely.sum(dim=3) + 1e-6).log() * (1 + edges * near_edge)).mean()
        shared, either = ((x * certain).flatten(0, 2).sum(dim=0) for x in (likely, probabilities + allowed))
        return pixel + 0.5 * (1 - ((shared + 30) / (either - shared + 30)).mean())

    def _outfit(self, logits: Float[Tensor, "B categories"], styles: Int[Tensor, "B H W"]) -> Tensor:
        allowed = self.allowed[styles][..., :SCENERY]
        areas = (allowed & (self.allowed.sum(dim=1) == 1)[styles][..., None]).sum(dim=(1, 2))
        worn = areas > WORN_SHARE * areas.sum(dim=1, keepdim=True)
        known = worn | ~allowed.any(dim=(1, 2))
        return F.binary_cross_entropy_with_logits(logits, worn.float(), known.float())
