"""A body and its garments on one skeleton, with the pose and camera of the photo they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8

from sartor.body import rig
from sartor.bundles import packed, unpacked
from sartor.categories import Category
from sartor.geometry.mesh import Faces, Indices, Points
from sartor.options import HeightSource
from sartor.rendering.camera import Camera

MOSTLY_GUESSED = 0.1  # a photo shows about 0.4 of a garment that nothing hides


@dataclass(frozen=True, eq=False)
class Layer:
    category: Category
    style: str
    parameters: dict[str, float]  # of the template that it was made from
    vertices: Float[np.ndarray, "V 3"]  # the rest pose
    morph: Float[np.ndarray, "V 3"]  # added before skinning: what the pose needs beyond it, mostly contact
    weights: Float[np.ndarray, "V J"]
    faces: Int[np.ndarray, "F 3"]
    uv: Float[np.ndarray, "F 3 2"]  # per corner, so that seams don't split the mesh; v runs down
    texture: UInt8[np.ndarray, "H W 3"] | None = None
    seen_share: float = 0.0  # of the area, whose colour is the photo's

    @property
    def guessed(self) -> bool:
        return self.seen_share < MOSTLY_GUESSED


@dataclass(frozen=True, eq=False)
class Outfit:
    layers: tuple[Layer, ...]  # the body, then from the innermost out
    joints: Float[np.ndarray, "J 3"]  # at rest
    rotations: Float[np.ndarray, "J 3"]  # the pose, as rotation vectors relative to the parent
    translation: Float[np.ndarray, "3"]
    camera: Camera
    height_source: HeightSource = HeightSource.GUESSED

    @property
    def height_m(self) -> float:
        return float(np.ptp(self.layers[0].vertices[:, 1]))

    @cached_property
    def transforms(self) -> Float[torch.Tensor, "J 3 4"]:
        pose = (torch.tensor(x, dtype=torch.float32) for x in (self.joints, self.rotations, self.translation))
        return rig.skinning_transforms(*pose)

    def skinning(self, layer: Layer) -> Float[torch.Tensor, "V 3 4"]:
        return rig.blend(torch.from_numpy(layer.weights), self.transforms)

    def posed(self, layer: Layer) -> Points:
        return rig.apply(self.skinning(layer), torch.from_numpy(layer.vertices + layer.morph)).numpy()

    def unposed(self, layer: Layer, moves: Points) -> Points:
        """The moves at rest that skinning turns into these."""
        turns = self.skinning(layer)[..., :3].numpy()
        return np.linalg.solve(turns, moves[..., None])[..., 0].astype(np.float32)  # torch's rounding varies by run

    def grounded(self) -> Outfit:
        """Moves the figure and the camera together, until the lowest point of the pose is on the floor."""
        lift = np.array([0, -min(self.posed(layer)[:, 1].min() for layer in self.layers), 0])
        return self._placed(self.translation + lift, self.camera.position + lift)

    def scaled(self, factor: float) -> Outfit:
        layers = tuple(replace(x, vertices=x.vertices * factor, morph=x.morph * factor) for x in self.layers)
        resized = replace(self, layers=layers, joints=self.joints * factor)
        return resized._placed(self.translation * factor, self.camera.position * factor)

    def _placed(self, translation: Float[np.ndarray, "3"], camera_position: Float[np.ndarray, "3"]) -> Outfit:
        to_world = self.camera.to_world.copy()
        to_world[:3, 3] = camera_position
        return replace(self, translation=translation, camera=replace(self.camera, to_world=to_world))

    def to_bytes(self) -> bytes:
        """For passing between stages. Results are stored as GLB."""
        arrays = {name: getattr(self, name) for name in _POSE} | vars(self.camera)
        for number, layer in enumerate(self.layers):
            fields = vars(layer) | {"parameters": list(layer.parameters), "values": list(layer.parameters.values())}
            arrays |= {f"{number}/{name}": value for name, value in fields.items()}
        return packed(arrays | {"layers": len(self.layers)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Outfit:
        arrays = unpacked(data)
        layers = tuple(
            Layer(
                Category(arrays[f"{number}/category"]),
                str(arrays[f"{number}/style"]),
                dict(zip(arrays[f"{number}/parameters"].tolist(), arrays[f"{number}/values"].tolist(), strict=True)),
                seen_share=float(arrays[f"{number}/seen_share"]),
                **{name: arrays.get(f"{number}/{name}") for name in _LAYER_ARRAYS},  # type: ignore[arg-type]
            )
            for number in range(arrays["layers"])
        )
        centre, size = (tuple(arrays[name].tolist()) for name in ("centre", "size"))
        camera = Camera(arrays["to_world"], float(arrays["focal"]), centre, size)
        return cls(layers, camera=camera, **{name: arrays[name] for name in _POSE})


_POSE = ("joints", "rotations", "translation")
_LAYER_ARRAYS = ("vertices", "morph", "weights", "faces", "uv", "texture")


def joined(layers: Sequence[Layer]) -> tuple[Faces, Indices]:
    """The faces of all layers over their stacked vertices, and the layer of each vertex."""
    counts = [len(layer.vertices) for layer in layers]
    starts = np.cumsum([0, *counts[:-1]])
    faces = np.vstack([layer.faces + start for layer, start in zip(layers, starts, strict=True)])
    return faces, np.repeat(np.arange(len(layers)), counts)
