"""One layer's finished texture."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float
from torch import Tensor

from sartor.body.base_layer import BASE_COLOUR, base_layer
from sartor.categories import Category
from sartor.geometry.mesh import blurred
from sartor.outfit import Layer
from sartor_reconstruction.texture.atlas import Atlas
from sartor_reconstruction.texture.fabric import Colours, fabric
from sartor_reconstruction.texture.projection import View

UNSEEN_COLOURS = {Category.BODY: BASE_COLOUR, Category.HAIR: (58, 44, 36)}  # for a layer that is wholly guessed
SEAM_WIDTH = 0.015  # metres over which the photo's shading fades into the completion

Perceptual = Callable[
    [Float[Tensor, "H W 3"], Float[Tensor, "H W 3"]], Float[Tensor, ""]
]  # the gradient reaches the first alone


@runtime_checkable
class Painter(Protocol):
    """The input's colours on one outfit."""

    def atlas(self, layer: Layer) -> Atlas: ...

    def view(self, layer: Layer, atlas: Atlas) -> View: ...

    def usual_colour(self, category: Category) -> Float[np.ndarray, "3"] | None: ...


def baked(layer: Layer, painter: Painter, random: np.random.Generator) -> Layer:
    atlas = painter.atlas(layer)
    view, usual = painter.view(layer, atlas), painter.usual_colour(layer.category)
    if usual is None:
        usual = np.array(UNSEEN_COLOURS.get(layer.category, (48, 50, 58)), np.float32)
    if layer.category is Category.BODY:
        colours = _joined(layer, atlas, view, np.tile(usual, (len(view.weight), 1)))
        shows_skin = view.uncovered & (view.weight > 0.05)
        colours[(atlas.from_vertices @ base_layer(layer).astype(np.float32) > 0) & ~shows_skin] = BASE_COLOUR
    else:
        colours = _joined(layer, atlas, view, fabric(layer, atlas, view, usual, random))
    texture = atlas.image((colours + 0.5).clip(0, 255).astype(np.uint8))
    return replace(layer, texture=texture, seen_share=float(view.weight.mean()))


def _joined(layer: Layer, atlas: Atlas, view: View, completion: Colours) -> Colours:
    """The photo over the completion, which takes on the photo's shade as it nears it, across UV seams too."""
    trust, change = view.weight * (np.float32(0.05) + np.float32(0.95) * view.clean), view.colour - completion
    to_vertices = atlas.from_vertices.T
    sums = np.c_[to_vertices @ (trust[:, None] * change), to_vertices @ trust]
    near = blurred(sums / np.maximum(to_vertices.sum(1), 1e-3)[:, None], layer.vertices, layer.faces, SEAM_WIDTH)
    change -= atlas.from_vertices @ (near[:, :3] / (near[:, 3:] + 0.04)).astype(np.float32)
    return view.colour - (1 - view.weight[:, None]) * change
