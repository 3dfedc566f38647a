"""A differentiable rasteriser: `rasterise`, `interpolate`, then `with_edge_gradients`.

`screen` is what `Camera.project` gives. Tensors may be on any device; visibility and edge gradients are worked
out on the CPU. Faces are two-sided, and one with a corner behind the near plane is left out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.rendering import kernels
from sartor.rendering.camera import NEAR


@dataclass(frozen=True)
class Fragments:
    face: Int[Tensor, "H W"]  # -1 on the background
    barycentric: Float[Tensor, "H W 3"]  # carries no gradient
    depth: Float[Tensor, "H W"]  # infinite on the background


def rasterise(screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], size: tuple[int, int]) -> Fragments:
    """What is nearest at each pixel's centre, in a picture of this width and height."""
    arrays = kernels.nearest_faces(_array(screen.float()), _array(faces), *size)
    return Fragments(*(torch.from_numpy(array).to(screen.device) for array in arrays))


def from_behind(screen: Float[Tensor, "V 3"]) -> Float[Tensor, "V 3"]:
    """The same pixels with the furthest surface nearest. Inverse depth is what is linear across a face."""
    depth = screen[:, 2:].clamp(min=NEAR)
    return torch.cat([screen[:, :2], 1 / (2 / depth.min() - 1 / depth)], 1)


def interpolate(
    values: Float[Tensor, "V C"], screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], fragments: Fragments
) -> Float[Tensor, "H W C"]:
    """Vertex values at each pixel, zero on the background. Differentiable in the values and in `screen`."""
    rows, columns = (fragments.face >= 0).nonzero(as_tuple=True)
    corners = faces[fragments.face[rows, columns]]
    if screen.requires_grad:
        x, y, depth = screen[corners].unbind(-1)
        x, y = x - (columns[:, None] + 0.5), y - (rows[:, None] + 0.5)
        weights = (x.roll(-1, 1) * y.roll(1, 1) - y.roll(-1, 1) * x.roll(1, 1)) / depth
        weights = weights / weights.sum(1, keepdim=True)
    else:
        weights = fragments.barycentric[rows, columns]
    image = values.new_zeros(*fragments.face.shape, values.shape[1])
    return image.index_put((rows, columns), (values[corners] * weights[..., None]).sum(1))


def with_edge_gradients(
    image: Float[Tensor, "H W C"], screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], fragments: Fragments
) -> Float[Tensor, "H W C"]:
    """The same image, whose gradient also reaches `screen` through its silhouettes and occlusions.

    This is the micro-edge method of Pidhorskyi et al. 2024, without its term for faces that cut through each other.
    """
    return _EdgeGradients.apply(image, screen, faces, fragments)  # type: ignore[no-untyped-call]


class _EdgeGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, image: Tensor, screen: Tensor, faces: Tensor, fragments: Fragments) -> Tensor:
        context.save_for_backward(screen, faces, fragments.face, fragments.barycentric, fragments.depth, image)
        return image.view_as(image)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        on_screen = kernels.edge_gradients(*map(_array, (*context.saved_tensors, gradient)))
        return gradient, torch.from_numpy(on_screen).to(gradient.device), None, None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().contiguous().numpy()
