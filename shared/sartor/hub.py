"""Pretrained models from the Hugging Face hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from safetensors import SafetensorError

from sartor.errors import MissingModelError

FILES = ("config.json", "model.safetensors")
FIX = "run `sartor models pull` with a network connection, or point SARTOR_CACHE at a folder where that was done"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HubModel:
    """One that Sartor chose, pinned to exact contents."""

    name: str
    revision: str

    def is_cached(self, cache: Path) -> bool:
        found = (
            huggingface_hub.try_to_load_from_cache(self.name, file, cache / "hub", self.revision) for file in FILES
        )
        return all(isinstance(path, str) for path in found)

    def fetch(self, cache: Path) -> Path:
        """The model's folder. Files already in the cache need no network, as the revision is a commit."""
        if not self.is_cached(cache):
            logger.warning("Downloading %s into %s", self.name, cache)
        try:
            for file in FILES:
                path = huggingface_hub.hf_hub_download(self.name, file, revision=self.revision, cache_dir=cache / "hub")
        except OSError as error:
            raise MissingModelError("MODEL_MISSING", f"cannot download {self.name}: {FIX} ({error})") from error
        return Path(path).parent


def fetch_chosen(name: str, setting: str, cache: Path) -> Path:
    """The folder of a model in safetensors that the user chose, as a folder, NAME or NAME@COMMIT."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    repository, _, revision = name.partition("@")
    try:
        return Path(
            huggingface_hub.snapshot_download(
                repository,
                revision=revision or None,
                cache_dir=cache / "hub",
                allow_patterns=["*.json", "*.txt", "*model.safetensors"],
                ignore_patterns=["safety_checker/*"],
            )
        )
    except (OSError, ValueError) as error:
        message = f"{setting}={name} is not a folder and cannot be downloaded: correct it, or {FIX} ({error})"
        raise MissingModelError("MODEL_MISSING", message) from error


@contextmanager
def loading(what: object, fix: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, ValueError) as error:
        raise MissingModelError("MODEL_CORRUPT", f"cannot load {what}: {fix} ({error})") from error
