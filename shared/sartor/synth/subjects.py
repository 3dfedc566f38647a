"""From a seed to a dressed person in a pose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float, Int

from sartor.body import pose, rig
from sartor.body.model import HEIGHT, KEYPOINT_JOINTS, SHAPES, BodyModel, Shape, shaped
from sartor.categories import Category
from sartor.contact.resolving import untangled
from sartor.drape.solver import drape
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import Points
from sartor.images import sample
from sartor.motion.retargeting import Motion
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.synth import moulding
from sartor.synth.clearing import cleared
from sartor.synth.complexion import complexion
from sartor.synth.dyeing import Panels, dyed
from sartor.synth.finishing import finished
from sartor.synth.scene import Scene
from sartor.synth.sewing import sewn
from sartor.synth.stances import Angles, random_stance
from sartor.synth.wardrobe import Design, random_designs


@dataclass(frozen=True, eq=False)
class Subject:
    """Stands on the floor at the origin, facing +Z."""

    seed: int
    outfit: Outfit  # the truth: each layer's `parameters` are its template's, and its morph holds the drape
    shape: Shape
    stance: str
    angles: Angles  # as `body.pose` takes them, with no heading
    keypoints: Float[np.ndarray, "K 3"]  # in the order of KEYPOINT_JOINTS
    panels: tuple[Panels, ...]  # of each layer but the body
    draped: bool = True

    @property
    def designs(self) -> list[Design]:
        return [panels.design for panels in self.panels]

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self.outfit, self.stance.startswith("seated"))

    def colours(self, layer: Int[np.ndarray, "N"], uv: Float[np.ndarray, "N 2"]) -> Float[np.ndarray, "N 3"]:
        """Unlit, from 0 to 255, at points on the layers of these numbers."""
        colours = np.zeros((len(layer), 3), np.float32)
        for number, texture in enumerate(x.texture for x in self.outfit.layers):
            if texture is not None:
                own = np.flatnonzero(layer == number)
                colours[own] = sample(texture.astype(np.float32), uv[own] * len(texture))
        return colours

    def redyed(self, body: BodyModel, seed: int) -> Subject:
        """The same drape with other fabrics, skin and hair colour, at a small part of the cost."""
        random = np.random.default_rng([self.seed, seed, 2])
        textures = [complexion(body, self.designs, random), *(dyed(panels, random) for panels in self.panels)]
        layers = tuple(replace(x, texture=texture) for x, texture in zip(self.outfit.layers, textures, strict=True))
        other = replace(self, outfit=replace(self.outfit, layers=layers))
        vars(other)["scene"] = self.scene  # it holds no colour, and its shadows are worth keeping
        return other


def make_subject(
    body: BodyModel, seed: int, pose_seed: int = 0, motions: Sequence[Motion] = (), draped: bool = True
) -> Subject:
    """Another `pose_seed` gives the same person and clothes in another pose. `motions` add poses to the built-in."""
    random = np.random.default_rng([seed, 0, 0])
    stance = random_stance(np.random.default_rng([seed, pose_seed, 1]), motions)
    shape = (random.normal(size=SHAPES) * random.uniform(0.7, 1.25)).clip(-2.8, 2.8)
    height = np.clip(random.normal(1.71, 0.095), 1.5, 2.0)
    tailor, joints = Tailor(body, shape), shaped(body.joint_basis, shape)
    designs = random_designs(random) if draped else moulding.moulded_designs(random_designs(random), random)
    garments = [sewn(tailor, design, stance.seated, random) for design in designs]
    if not draped:
        garments, stance = [moulding.moulded(x, random) for x in garments], moulding.with_arms_out(stance, random)
    thick = any(garment.design.category is Category.OUTER for garment in garments)
    angles = cleared(stance, tailor.bare(), joints, body.vertex_basis[0], 0.03 if thick else 0.016).astype(np.float32)
    layers = (tailor.bare(), *(garment.layer for garment in garments))
    camera = Camera.orbiting(layers[0].vertices, 0, (512, 768))
    outfit = Outfit(layers, joints, pose.rotations(torch.from_numpy(angles)).numpy(), np.zeros(3), camera)

    fabrics = {number: x.fabric for number, x in enumerate(garments, 1) if x.fabric}
    outfit = drape(outfit, fabrics) if draped else untangled(outfit, rounds=5)
    fine = (finished(outfit, layer, x, random) for layer, x in zip(outfit.layers[1:], garments, strict=True))
    outfit = replace(outfit, layers=(outfit.layers[0], *fine)).grounded().scaled(float(height / HEIGHT))
    keypoints = _keypoints(outfit, shaped(body.keypoint_basis, shape) * height / HEIGHT)
    panels = tuple(map(Panels.of, garments))
    return Subject(seed, outfit, shape, stance.name, angles, keypoints, panels, draped).redyed(body, 0)


def _keypoints(outfit: Outfit, at_rest: Points) -> Points:
    carriers = outfit.transforms[[rig.JOINT[joint] for joint in KEYPOINT_JOINTS.values()]]
    return rig.apply(carriers, torch.from_numpy(at_rest).float()).numpy()
