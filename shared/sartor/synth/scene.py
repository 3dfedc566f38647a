"""A posed outfit as one mesh, with what photos and scans of it share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from sartor.body.rig import JOINT
from sartor.geometry.mesh import Faces, Indices, Points, vertex_normals
from sartor.geometry.sections import DIRECTIONS, tube_faces
from sartor.gradients import rows_of
from sartor.outfit import Outfit, joined
from sartor.synth.shadows import ShadowMap, sphere_points

SKY = sphere_points(24).astype(np.float32)  # the directions that soft light comes from
FLOOR_REACH, FLOOR_SAMPLES = 1.6, 80
_STEPS = np.linspace(-FLOOR_REACH, FLOOR_REACH, FLOOR_SAMPLES, dtype=np.float32)
FLOOR = np.stack(np.broadcast_arrays(_STEPS, np.float32(0), _STEPS[:, None]), -1).reshape(-1, 3)
FLOOR_NORMALS = np.tile(np.array([0, 1, 0], np.float32), (len(FLOOR), 1))


@dataclass(frozen=True, eq=False)
class Scene:
    """A seated person's stool comes last, as one more layer."""

    points: Points
    normals: Points
    faces: Faces
    layer: Indices  # of each vertex
    uv: Float[np.ndarray, "F 3 2"]
    own_faces: int  # how many are the person's

    @classmethod
    def of(cls, outfit: Outfit, seated: bool) -> Scene:
        faces, layer = joined(outfit.layers)
        points, own_faces = np.vstack([outfit.posed(x) for x in outfit.layers]), len(faces)
        if seated:
            stool, stool_faces = _stool(
                points[layer == 0], outfit.transforms[JOINT["hips"]].numpy() @ [*outfit.joints[0], 1]
            )
            faces, points = np.vstack([faces, stool_faces + len(points)]), np.vstack([points, stool])
            layer = np.pad(layer, (0, len(stool)), constant_values=len(outfit.layers))
        uv = np.pad(np.vstack([x.uv for x in outfit.layers]), ((0, len(faces) - own_faces), (0, 0), (0, 0)))
        points = points.astype(np.float32)
        return cls(points, vertex_normals(points, faces).astype(np.float32), faces, layer, uv, own_faces)

    @cached_property
    def exposure(self) -> tuple[Float[np.ndarray, "V D"], Float[np.ndarray, "G D"]]:
        """The share of the light from each direction of SKY that reaches each vertex, and each point of FLOOR."""
        on_person, on_floor = [], []
        for direction in SKY:
            shadow = ShadowMap.of(self.points, self.faces, direction, 0.005)
            on_person.append(shadow.lit(self.points, self.normals) * np.maximum(self.normals @ direction, 0))
            on_floor.append(shadow.lit(FLOOR, FLOOR_NORMALS) * max(direction[1], 0))
        # A mean over each vertex's faces hides the shadow maps' texels.
        corners = rows_of(np.full(self.faces.shape, 1 / 3, np.float32), self.faces, len(self.points))
        softened = corners.T @ (corners @ np.transpose(on_person)) / corners.sum(0)[:, None]
        return softened * (4 / len(SKY)), np.transpose(on_floor) * (4 / len(SKY))


def _stool(body: Points, hips: Float[np.ndarray, "3"]) -> tuple[Points, Faces]:
    seat = body[np.linalg.norm((body - hips)[:, ::2], axis=1) < 0.07, 1]
    top = seat[seat > hips[1] - 0.2].min() - 0.012
    radii = (0.17, 0.17, 0.03, 0.025, 0.025, 0.03, 0.16, 0.17, 0.17, 0.16, 0.001)
    profile = np.c_[radii, [0, 0.015, 0.03, 0.05, *(top - np.array([0.06, 0.05, 0.045, 0.035, 0.01, 0, 0]))]]
    x, z = np.moveaxis(profile[:, :1, None] * DIRECTIONS + hips[::2], -1, 0)
    rings = np.stack(np.broadcast_arrays(x, profile[:, 1:], z), -1)
    return rings.reshape(-1, 3), tube_faces(len(profile), len(DIRECTIONS))
