"""A differentiable rasteriser: `rasterise`, then `interpolate` and `with_edge_gradients`, or `label_cost`.

`screen` is what `Camera.project` gives. Tensors are float32, all on the CPU or all on one CUDA device. Faces are
two-sided, and one with a corner behind the near plane is left out.
"""

import importlib
from dataclasses import dataclass
from typing import Any, Literal

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.errors import MissingModelError
from sartor.gradients import known
from sartor.rendering import cpu
from sartor.rendering.kernels import NEAR

_back_ends: dict[str, Any] = {"cpu": cpu}


def use(name: Literal["cuda", "nvdiffrast"], device_type: str = "cuda") -> None:
    """Chooses the back end of a kind of device, for the whole process."""
    try:
        _back_ends[device_type] = importlib.import_module(f"sartor.rendering.{name}")
    except ModuleNotFoundError as error:
        message = f"Rendering on a GPU needs {error.name}: install it, or set SARTOR_DEVICE=cpu."
        raise MissingModelError("EXTRA_MISSING", message) from error


def _back_end(tensor: Tensor) -> Any:
    if tensor.device.type not in _back_ends:
        use("cuda")
    return _back_ends[tensor.device.type]


@dataclass(frozen=True)
class Fragments:
    face: Int[Tensor, "H W"]  # -1 on the background
    depth: Float[Tensor, "H W"]  # infinite on the background


def rasterise(screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], size: tuple[int, int]) -> Fragments:
    """What is nearest at each pixel's centre, in a picture of this width and height."""
    return Fragments(*_back_end(screen).nearest(screen.float(), faces, *size))


def from_behind(screen: Float[Tensor, "V 3"]) -> Float[Tensor, "V 3"]:
    """The same pixels with the furthest surface nearest. Inverse depth is what is linear across a face."""
    depth = screen[:, 2:].clamp(min=NEAR)
    return torch.cat([screen[:, :2], 1 / (2 / depth.min() - 1 / depth)], 1)


def interpolate(
    values: Float[Tensor, "V C"], screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], fragments: Fragments
) -> Float[Tensor, "H W C"]:
    """Vertex values at each pixel, zero on the background. Differentiable in the values and in `screen`."""
    return _Interpolate.apply(values, screen, faces, fragments.face)  # type: ignore[no-untyped-call]


def with_edge_gradients(
    image: Float[Tensor, "H W C"], screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], fragments: Fragments
) -> Float[Tensor, "H W C"]:
    """The same image, whose gradient also reaches `screen` through its silhouettes and occlusions.

    This is the micro-edge method of Pidhorskyi et al. 2024, without its term for faces that cut through each other.
    """
    return _EdgeGradients.apply(image, screen, faces, fragments)  # type: ignore[no-untyped-call]


def label_cost(
    costs: Float[Tensor, "L H W"], labels: Int[Tensor, " F"], screen: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"]
) -> Float[Tensor, ""]:
    """Draws each face's label, with 0 for the background, and sums what the labels cost at their pixels.

    It is any loss on a picture of flat colours, with its edge gradients, but the picture is never made.
    """
    drawn = rasterise(screen, faces, (costs.shape[2], costs.shape[1]))
    total, gradient = _back_end(screen).label_cost(screen, faces, drawn.face, drawn.depth, labels, costs)
    return known(total, screen, gradient)


class _Interpolate(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.save_for_backward(*inputs)
        return _back_end(inputs[0]).interpolated(*inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        on_values, on_screen = _back_end(gradient).interpolation_gradients(*context.saved_tensors, gradient)
        return on_values, on_screen, None, None


class _EdgeGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, image: Tensor, screen: Tensor, faces: Tensor, fragments: Fragments) -> Tensor:
        context.save_for_backward(screen, faces, fragments.face, fragments.depth, image)
        return image.view_as(image)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return gradient, _back_end(gradient).edge_gradients(*context.saved_tensors, gradient), None, None
