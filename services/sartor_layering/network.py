"""Our network: convolutions along the surface at three sizes, and attention over the whole person at a fourth."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from sartor.categories import Category
from sartor.garments.parameters import STYLES
from sartor.geometry.mesh import Indices
from sartor_layering.attention import Attention
from sartor_layering.pyramid import FEATURES, Level, Links

WIDTHS = (32, 48, 80, 160)
STYLE_COUNTS = [len(names) for names in STYLES.values()]
GAP_UNIT = 0.02
MIDDLE = (0.0, 0.9, 0.0)


@dataclass(frozen=True, eq=False)
class Prediction:
    """Logits and places, for some of the finest cells."""

    visible: Float[Tensor, "N C"]
    beneath: Float[Tensor, "N C"]  # for each category, that it lies close under the surface; or, for the body, at it
    chart: Float[Tensor, "N 3"]  # the place on the mean body's rest pose that the point lies over
    gap: Float[Tensor, " N"]  # metres from the point to that place
    styles: dict[Category, Tensor]  # for the whole outfit


class _Convolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Sequential(nn.Linear(9 * width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, cells: Float[Tensor, "N C"], stencil: Links) -> Float[Tensor, "N C"]:
        return cells + self.mix(stencil.gathered(self.norm(cells)).view(len(cells), -1))


class LayeringNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, small, middling, coarse = WIDTHS
        self.embeddings = nn.ModuleList(nn.Sequential(nn.Linear(FEATURES, x), nn.SiLU()) for x in WIDTHS)
        self.downs = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(WIDTHS))
        self.ups = nn.ModuleList(nn.Sequential(nn.LayerNorm(b), nn.Linear(b, a)) for a, b in pairwise(WIDTHS))
        self.going_down = nn.ModuleList(_Convolution(x) for x in (small, small, middling, middling))
        self.going_up = nn.ModuleList(_Convolution(x) for x in (middling, middling, small, small))
        self.place = nn.Linear(3, coarse)
        self.whole = nn.Sequential(*(Attention(coarse) for _ in range(4)))
        self.labels = nn.Sequential(
            nn.Linear(9 * fine, 96), nn.SiLU(), nn.Linear(96, 64), nn.SiLU(), nn.Linear(64, 2 * len(Category))
        )
        self.body = nn.Sequential(nn.LayerNorm(small), nn.Linear(small, 64), nn.SiLU())
        self.body_out, self.body_detail = nn.Linear(64, 4), nn.Linear(fine, 4)
        self.style = nn.Sequential(nn.LayerNorm(coarse), nn.Linear(coarse, sum(STYLE_COUNTS)))

    def forward(self, levels: Sequence[Level], asked: Indices | None = None) -> Prediction:
        """`asked` is the finest cells to answer for: all by default."""
        device = self.place.weight.device
        asked = np.arange(len(levels[0].centres)) if asked is None else asked
        cells = [
            embed(torch.from_numpy(x.features).to(device)) for embed, x in zip(self.embeddings, levels, strict=True)
        ]
        for k in (1, 2, 3):
            cells[k] = cells[k] + self.downs[k - 1](levels[k].members.averaged(cells[k - 1]))
            for convolution in self.going_down[2 * k - 2 : 2 * k]:
                cells[k] = convolution(cells[k], levels[k].stencil)
        cells[3] = self.whole(cells[3] + torch.sin(self.place(8 * torch.from_numpy(levels[3].centres).to(device))))
        for k in (2, 1, 0):
            cells[k] = cells[k] + levels[k + 1].members.gathered(self.ups[k](cells[k + 1]))
            for convolution in self.going_up[4 - 2 * k : 6 - 2 * k]:
                cells[k] = convolution(cells[k], levels[k].stencil)
        around = levels[0].stencil_of(asked).gathered(cells[0]).view(len(asked), -1)
        visible, beneath = self.labels(around).float().chunk(2, 1)
        parents = Links(levels[1].members.index[asked], len(cells[1])).gathered(cells[1])
        hidden = self.body(parents)
        with torch.autocast(device.type, enabled=False):  # bfloat16 would round a place to 4 mm
            body = self.body_out(hidden.float()) + 0.02 * self.body_detail(around[:, : WIDTHS[0]].float())
        styles = self.style(cells[3]).float().mean(0).split(STYLE_COUNTS)
        chart, gap = 0.4 * body[:, :3] + torch.tensor(MIDDLE, device=device), GAP_UNIT * body[:, 3]
        return Prediction(visible, beneath, chart, gap, dict(zip(STYLES, styles, strict=True)))
