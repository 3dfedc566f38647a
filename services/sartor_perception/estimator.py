"""BodyNet and ClothNet: finds the keypoints, then reads pose, shape and garment parameters off the features there."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sartor import estimate
from sartor.body.model import KEYPOINT_JOINTS
from sartor.categories import Category
from sartor_perception.backbone import STRIDE
from sartor_perception.layers import CONTEXT_WIDTH

WIDTH, SUMMARY = 128, 24
KEYPOINTS = len(KEYPOINT_JOINTS)
PIXEL_UNIT = 100.0  # brings positions to the order of one


@dataclass(frozen=True)
class Estimates:
    heat: Float[Tensor, "B K P"]  # the log-probability of each patch
    keypoints: Float[Tensor, "B K 2"]  # pixels
    keypoint_errors: Float[Tensor, "B K"]
    values: Float[Tensor, "B E"]  # in `estimate.UNITS` from `estimate.USUAL`
    errors: Float[Tensor, "B E"]


def patch_centres(maps: Float[Tensor, "B C h w"]) -> Float[Tensor, "P 2"]:
    rows, columns = ((torch.arange(side, device=maps.device) + 0.5) * STRIDE for side in maps.shape[2:])
    return torch.cartesian_prod(rows, columns).flip(1)


class Estimator(nn.Module):
    """One token for each keypoint, and one for each category."""

    def __init__(self) -> None:
        super().__init__()
        self.heat = nn.Conv2d(CONTEXT_WIDTH, KEYPOINTS, 3, padding=1)
        self.memory = nn.Sequential(nn.Linear(CONTEXT_WIDTH, WIDTH), nn.LayerNorm(WIDTH))
        self.place = nn.Sequential(nn.Linear(2, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.tokens = nn.Parameter(0.5 * torch.randn(KEYPOINTS + len(Category), WIDTH))
        self.blocks = nn.ModuleList(
            nn.TransformerDecoderLayer(WIDTH, 4, 2 * WIDTH, 0.05, batch_first=True, norm_first=True) for _ in range(3)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.keypoint_error, self.summary = nn.Linear(WIDTH, 1), nn.Linear(WIDTH, SUMMARY)
        self.body = nn.Linear((KEYPOINTS + 1) * SUMMARY, 2 * sum(estimate.SIZES[:3]))
        self.cloth = nn.Linear(WIDTH, 2 * len(estimate.PARAMETERS))
        for layer in (self.body, self.cloth):
            nn.init.zeros_(layer.weight)

    def forward(self, context: Float[Tensor, "B C h w"]) -> Estimates:
        heat, centres = self.heat(context).flatten(2).float().log_softmax(2), patch_centres(context)
        attention = heat.exp()
        keypoints = (attention[..., None] * centres).sum(2)  # a matrix product would round to bfloat16
        memory = self.memory(context.flatten(2).mT) + self.place((centres - centres.mean(0)) / PIXEL_UNIT)
        found = attention.detach() @ memory + self.place((keypoints - keypoints.mean(1, True)).detach() / PIXEL_UNIT)
        tokens = self.tokens + nn.functional.pad(found, (0, 0, 0, len(Category)))
        for block in self.blocks:
            tokens = block(tokens, memory)
        tokens = self.norm(tokens)
        body = self.body(self.summary(tokens[:, : KEYPOINTS + 1]).flatten(1)).unflatten(1, (2, -1))
        cloth = self.cloth(tokens[:, KEYPOINTS:]).unflatten(2, (2, -1))
        owners = torch.tensor([int(category) for category, *_ in estimate.PARAMETERS], device=cloth.device)
        cloth = cloth.gather(1, owners.expand(len(cloth), 1, 2, -1))[:, 0]
        values, log_errors = torch.cat([body, cloth], 2).float().unbind(1)
        keypoint_errors = STRIDE * self.keypoint_error(tokens[:, :KEYPOINTS])[..., 0].float().exp()
        return Estimates(heat, keypoints, keypoint_errors, values, (log_errors - 1).exp())
