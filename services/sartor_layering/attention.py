"""A transformer block over a few hundred tokens."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

HEAD_WIDTH = 32


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.answers = nn.Linear(width, width)
        self.thought = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.SiLU(), nn.Linear(3 * width, width)
        )

    def forward(self, tokens: Float[Tensor, "*B N C"]) -> Float[Tensor, "*B N C"]:
        query, key, value = self.queries(tokens).unflatten(-1, (3, -1, HEAD_WIDTH)).transpose(-4, -2).unbind(-3)
        # At this size, written out it trains twice as fast on a CPU as torch's fused attention.
        weights = torch.softmax((query * HEAD_WIDTH**-0.5) @ key.mT, -1)
        tokens = tokens + self.answers((weights @ value).transpose(-3, -2).flatten(-2))
        return tokens + self.thought(tokens)
