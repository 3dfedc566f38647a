"""The body: a linear space of adult shapes on one mesh, in the rest pose, all of one standard height."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock
from jaxtyping import Float, Int

from sartor.geometry.mesh import Points

HEIGHT = 1.70  # metres; every length in the garment model is for a body this tall
SHAPES = 20
CACHE_FILE = "body-1.safetensors"  # renumber whenever the distillation changes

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
    return basis[0] + np.tensordot(shape.astype(basis.dtype), basis[1:], 1)


@cache
def load_body(cache_folder: Path) -> BodyModel:
    """The first call distils the model from Anny, which takes a minute or two."""
    path = cache_folder / CACHE_FILE
    if not path.exists():
        cache_folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                from sartor.body.distillation import distil  # Anny is slow to import

                arrays = {name: np.ascontiguousarray(array) for name, array in vars(distil()).items()}
                safetensors.numpy.save_file(arrays, path.with_suffix(".part"))
                path.with_suffix(".part").replace(path)
    return BodyModel(**safetensors.numpy.load_file(path))
