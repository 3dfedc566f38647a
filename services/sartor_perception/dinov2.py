"""DINOv2's forward pass, on the hub's files. Importing transformers for it would add 4 s to every command."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

Tokens = Float[Tensor, "B N C"]


class Dinov2:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        config, stored = json.loads((folder / "config.json").read_bytes()), folder / "model.safetensors"
        self._weights = {name: x.to(device, dtype) for name, x in safetensors.torch.load_file(stored).items()}
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._patch, self._positions = config["patch_size"], dict[torch.Size, Tensor]()
        self.depth: int = config["num_hidden_layers"]
        self.width: int = config["hidden_size"]

    def blocks(self, image: Float[Tensor, "B 3 H W"]) -> Iterator[Tokens]:
        """The tokens after each block: the class token, then the patches by rows."""
        weight, bias = self._pair("embeddings.patch_embeddings.projection")
        patches, first = F.conv2d(image.to(weight), weight, bias, self._patch), self._weights["embeddings.cls_token"]
        tokens = torch.cat([first.expand(len(image), -1, -1), patches.flatten(2).mT], 1) + self._at(patches.shape[2:])
        for block in (f"encoder.layer.{number}." for number in range(self.depth)):
            mixed = self._attended(self.normalised(tokens, block + "norm1"), block + "attention.")
            tokens = tokens.addcmul(mixed, self._weights[block + "layer_scale1.lambda1"])
            hidden = F.gelu(F.linear(self.normalised(tokens, block + "norm2"), *self._pair(block + "mlp.fc1")))
            change = F.linear(hidden, *self._pair(block + "mlp.fc2"))
            yield (tokens := tokens.addcmul(change, self._weights[block + "layer_scale2.lambda1"]))

    def normalised(self, tokens: Tokens, name: str = "layernorm") -> Tokens:
        return F.layer_norm(tokens, (self.width,), *self._pair(name), self._epsilon)

    def _attended(self, tokens: Tokens, name: str) -> Tokens:
        query, key, value = (
            F.linear(tokens, *self._pair(f"{name}attention.{x}"))
            .view(*tokens.shape[:2], self._heads, -1)
            .transpose(1, 2)
            for x in ("query", "key", "value")
        )
        if tokens.is_cpu and tokens.dtype == torch.bfloat16:  # there the fused kernel takes twice as long
            key = key - key.mean(2, keepdim=True)  # changes nothing but the size of the logits, and so their rounding
            mixed = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value)
        return F.linear(mixed.transpose(1, 2).flatten(2), *self._pair(f"{name}output.dense"))

    def _at(self, grid: torch.Size) -> Float[Tensor, "1 N C"]:
        if grid not in self._positions:
            learnt = self._weights["embeddings.position_embeddings"]
            square = learnt[:, 1:].float().mT.unflatten(2, (math.isqrt(learnt.shape[1]), -1))
            resized = F.interpolate(square, grid, mode="bicubic").flatten(2).mT
            self._positions[grid] = torch.cat([learnt[:, :1], resized.to(learnt)], 1)
        return self._positions[grid]

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
