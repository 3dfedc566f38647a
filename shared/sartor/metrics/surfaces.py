"""What the metrics compare: posed layers, whatever file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, UInt8

from sartor.categories import Category
from sartor.geometry.mesh import Faces, Points
from sartor.outfit import Outfit


@dataclass(frozen=True, eq=False)
class Surface:
    category: Category
    vertices: Points
    faces: Faces
    uv: Float[np.ndarray, "F 3 2"] | None = None
    texture: UInt8[np.ndarray, "H W 3"] | None = None
    colours: Float[np.ndarray, "V 3"] | None = None  # 0 to 255, for a mesh without a texture


def posed_surfaces(outfit: Outfit) -> list[Surface]:
    return [Surface(x.category, outfit.posed(x), x.faces, x.uv, x.texture) for x in outfit.layers]


def merged(surfaces: Sequence[Surface]) -> tuple[Points, Faces]:
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
    faces = [surface.faces + start for surface, start in zip(surfaces, starts, strict=False)]
    return np.vstack([surface.vertices for surface in surfaces]), np.vstack(faces)
