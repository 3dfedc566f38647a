"""The body: a linear space of adult shapes on one mesh, in the rest pose, all of one standard height."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from sartor.geometry.mesh import Points

HEIGHT = 1.70  # metres; every length in the garment model is for a body this tall
SHAPES = 20
ANNY, SMPLH = "anny", "smplh"

KEYPOINT_JOINTS = {
    "nose": "head",
    **{
        f"{side}_{keypoint}": joint.format(side)
        for side in ("left", "right")
        for keypoint, joint in {
            "eye": "head",
            "ear": "head",
            "shoulder": "{}_shoulder",
            "elbow": "{}_upper_arm",
            "wrist": "{}_lower_arm",
            "index": "{}_hand",
            "little": "{}_hand",
            "hip": "hips",
            "knee": "{}_upper_leg",
            "ankle": "{}_lower_leg",
            "heel": "{}_foot",
            "toe": "{}_foot",
        }.items()
    },
}
KEYPOINT = {name: index for index, name in enumerate(KEYPOINT_JOINTS)}

Shape = Float[np.ndarray, "S"]


@dataclass(frozen=True, eq=False)
class BodyModel:
    """In each basis, row 0 is the mean and the others are one standard deviation of each shape coefficient."""

    source: str  # ANNY or SMPLH. Shape coefficients of one mean nothing to the other.
    vertex_basis: Float[np.ndarray, "B V 3"]
    joint_basis: Float[np.ndarray, "B J 3"]
    keypoint_basis: Float[np.ndarray, "B K 3"]
    faces: Int[np.ndarray, "F 3"]
    uv: Float[np.ndarray, "F 3 2"]
    weights: Float[np.ndarray, "V J"]
    # An even mesh of the trunk, arms and legs, which garments are made from.
    suit_basis: Float[np.ndarray, "B U 3"]
    suit_faces: Int[np.ndarray, "G 3"]
    suit_weights: Float[np.ndarray, "U J"]


def shaped(basis: Float[np.ndarray, "B N 3"], shape: Shape) -> Points:
    return basis[0] + np.einsum("s,snd->nd", shape.astype(basis.dtype), basis[1:])  # BLAS rounds by thread count
