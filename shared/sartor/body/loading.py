"""Loads the body model, from a cache that its first use fills."""

import hashlib
import logging
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock

from sartor.body.model import ANNY, SMPLH, BodyModel
from sartor.errors import MissingModelError

VERSION = 1  # of the cached files: renumber whenever the distillation changes

logger = logging.getLogger(__name__)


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
                logger.warning("Preparing the body model, once. It takes a minute or two.")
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
