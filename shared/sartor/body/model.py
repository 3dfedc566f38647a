"""The body: a linear space of adult shapes on one mesh, in the rest pose, all of one standard height."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock
from jaxtyping import Float, Int

from sartor.errors import MissingModelError
from sartor.geometry.mesh import Points

HEIGHT = 1.70  # metres; every length in the garment model is for a body this tall
SHAPES = 20
VERSION = 1  # of the cached files: renumber whenever the distillation changes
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


def load_body(cache_folder: Path, smplh_model: Path | None = None) -> BodyModel:
    """From Anny, or from an SMPL+H file. The first call distils the model, which takes a minute or two."""
    return _load(body_file(cache_folder, smplh_model), smplh_model)


def body_file(cache_folder: Path, smplh_model: Path | None) -> Path:
    if smplh_model is None:
        return cache_folder / f"body-{VERSION}.safetensors"
    try:
        with smplh_model.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        message = f"cannot read {smplh_model} ({error.strerror}): set SARTOR_SMPLH_MODEL to an SMPL+H file"
        raise MissingModelError("MODEL_MISSING", message) from error
    return cache_folder / f"body-{VERSION}-smplh-{digest}.safetensors"


@cache
def _load(path: Path, smplh_model: Path | None) -> BodyModel:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                body = _distilled(smplh_model)
                arrays = {name: np.ascontiguousarray(x) for name, x in vars(body).items() if name != "source"}
                path.with_suffix(".part").write_bytes(safetensors.numpy.save(arrays))  # `save_file` ignores the umask
                path.with_suffix(".part").replace(path)
    return BodyModel(SMPLH if smplh_model else ANNY, **safetensors.numpy.load_file(path))


def _distilled(smplh_model: Path | None) -> BodyModel:
    """Imports only the source that is asked for: Anny is slow to import, and smplx is an extra."""
    from sartor.body.distillation import distil

    if smplh_model is None:
        from sartor.body.anny_source import AnnySource

        return distil(AnnySource())
    try:
        from sartor.body.smplh_source import SmplhSource
    except ImportError as error:
        message = f"SARTOR_SMPLH_MODEL needs smplx, which is non-commercial: `pip install 'sartor[smplh]'` ({error})"
        raise MissingModelError("EXTRA_MISSING", message) from error
    return distil(SmplhSource(smplh_model))
