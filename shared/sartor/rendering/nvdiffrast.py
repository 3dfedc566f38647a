"""The CUDA back end with nvdiffrast's visibility. Its licence forbids commercial use, so Sartor never installs it."""

from functools import cache

import nvdiffrast.torch as nvdiffrast
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.rendering.cuda import edge_gradients, interpolated, interpolation_gradients, label_cost
from sartor.rendering.kernels import NEAR

__all__ = ["edge_gradients", "interpolated", "interpolation_gradients", "label_cost", "nearest"]

context = cache(nvdiffrast.RasterizeCudaContext)


def clip_space(screen: Float[Tensor, "V 3"], width: int, height: int) -> Float[Tensor, "1 V 4"]:
    """With no far plane. Its first row is at y = -1, so its pictures come out in our order."""
    x, y, depth = screen.unbind(1)
    return torch.stack([(2 * x / width - 1) * depth, (2 * y / height - 1) * depth, depth - 2 * NEAR, depth], 1)[None]


def nearest(screen: Tensor, faces: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
    corners = clip_space(screen.detach(), width, height)
    drawn = nvdiffrast.rasterize(context(screen.device), corners, faces.int(), (height, width), grad_db=False)[0][0]
    face = drawn[..., 3].int() - 1
    # Its own depth is too coarse, so far from the near plane, to tell one garment from the next.
    return face, torch.where(face < 0, torch.inf, interpolated(screen[:, 2:], screen, faces, face)[..., 0])
