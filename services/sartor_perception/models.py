"""The pretrained models that perception downloads. Those that Sartor chooses are pinned to exact contents."""

from __future__ import annotations

import hashlib
import importlib
import logging
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from sartor.errors import MissingModelError
from sartor.hub import FIX, HubModel, fetch_chosen

if TYPE_CHECKING:
    from sartor.settings import Settings

# The last MediaPipe wheel that holds BlazePose. It is never installed, as it needs numpy 1 and protobuf 4,
# so every platform downloads this one file.
MEDIAPIPE = "mediapipe==0.10.21"
MEDIAPIPE_TAGS = ("--python-version=3.11", "--implementation=cp", "--abi=cp311", "--platform=manylinux_2_28_x86_64")
MEDIAPIPE_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
BLAZEPOSE_MEMBERS = (
    "mediapipe/modules/pose_detection/pose_detection.tflite",
    "mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
)


DINOV2 = HubModel("facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415")
SAM = HubModel("facebook/sam-vit-base", "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f")

logger = logging.getLogger(__name__)


def blazepose_files(cache: Path) -> list[Path]:
    return [cache / "blazepose" / Path(member).name for member in BLAZEPOSE_MEMBERS]


def fetch_blazepose(cache: Path) -> tuple[Path, Path]:
    """The detector and the landmark network."""
    detector, landmarks = blazepose_files(cache)
    folder = detector.parent
    if not (detector.exists() and landmarks.exists()):
        logger.warning("Downloading BlazePose into %s", cache)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch, zipfile.ZipFile(_download_wheel(scratch)) as wheel:
            for member, target in zip(BLAZEPOSE_MEMBERS, (detector, landmarks), strict=True):
                Path(wheel.extract(member, scratch)).replace(target)
    return detector, landmarks


def fetch_marigold(name: str, cache: Path) -> Path:
    return fetch_chosen(name, "SARTOR_MARIGOLD", cache)


def import_extra(module: str, extra: str, setting: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (ImportError, RuntimeError) as error:  # a torchvision built for another torch raises the second
        message = f"{setting} needs {module}, which does not import: `pip install 'sartor[{extra}]'` ({error})"
        raise MissingModelError("EXTRA_MISSING", message) from error


def pull(settings: Settings) -> None:
    """Downloads every model that these settings use."""
    fetch_blazepose(settings.cache)
    DINOV2.fetch(settings.cache)
    if settings.refine_with_sam and not settings.sam_checkpoint:
        SAM.fetch(settings.cache)
    if settings.marigold:
        fetch_marigold(settings.marigold, settings.cache)


def _download_wheel(folder: str) -> Path:
    """Through pip, which knows the user's index, proxy and certificates."""
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", *MEDIAPIPE_TAGS]
    result = subprocess.run([*command, "--dest", folder, MEDIAPIPE], capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise MissingModelError("MODEL_MISSING", f"cannot download BlazePose: {FIX} ({cause})")
    (wheel,) = Path(folder).glob("*.whl")
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != MEDIAPIPE_SHA256:
        raise MissingModelError("MODEL_CORRUPT", f"{wheel.name} is not the published file: check pip's index settings")
    return wheel
