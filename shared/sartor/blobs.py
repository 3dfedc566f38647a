"""The store through which services hand each other large data."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import obstore
from obstore.exceptions import BaseError
from obstore.store import HTTPStore, LocalStore, MemoryStore, ObjectStore, from_url

from sartor.errors import ExhaustedError, MisconfiguredError, UnavailableError
from sartor.settings import Settings

logger = logging.getLogger(__name__)


class Blobs:
    """Bytes by key. A write appears whole or not at all, and reading a missing key raises FileNotFoundError."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    @classmethod
    def open(cls, settings: Settings) -> Blobs:
        if settings.blob_url:
            # Callers retry, and stay able to notice a cancellation meanwhile.
            with _reaching():
                return cls(
                    from_url(settings.blob_url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)})
                )
        folder = settings.home / "blobs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(LocalStore(folder))

    def read(self, key: str) -> bytes:
        with _reaching():
            return self._store.get(key).bytes().to_bytes()

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), _reaching():
            return bool(self._store.head(key))
        return False

    def write(self, key: str, data: bytes) -> None:
        with _reaching():
            self._store.put(key, data, use_multipart=False)

    def copy(self, source: str, target: str) -> None:
        with _reaching():
            self._store.copy(source, target)

    def delete(self, *keys: str) -> None:
        """Those that do not exist are passed over."""
        # A bucket takes them in one request, and ignores those that it lacks.
        for batch in [[key] for key in keys] if isinstance(self._store, LocalStore) else [list(keys)] * bool(keys):
            with suppress(FileNotFoundError), _reaching():
                self._store.delete(batch)

    def older(self, folder: str, age: timedelta) -> list[str]:
        oldest = datetime.now(UTC) - age
        return [key for key, written in self.under(folder) if written < oldest]

    def under(self, folder: str) -> Iterator[tuple[str, datetime]]:
        """Every key below a folder, with the time at which it was written."""
        with _reaching():
            for page in self._store.list(folder):
                for blob in page:
                    yield blob["path"], blob["last_modified"]

    def signed_url(self, key: str, lifetime: timedelta) -> str:
        if isinstance(self._store, LocalStore | MemoryStore | HTTPStore):
            raise MisconfiguredError("CANNOT_SIGN", "This server keeps its files in a folder, which has no URLs.")
        with _reaching():
            return obstore.sign(self._store, "GET", key, lifetime)


@contextmanager
def _reaching() -> Iterator[None]:
    """The store's own message names buckets and paths, so it is logged and not sent."""
    try:
        yield
    except BaseError as error:
        logger.warning("The blob store failed: %s", str(error).partition("\n")[0])
        # obstore has no class for these: they are the system's words, and a full bucket's status.
        if any(words in str(error) for words in ("StorageFull", "QuotaExceeded", "507 Insufficient Storage")):
            raise ExhaustedError("STORAGE_FULL", "The server has no room left to store files.") from None
        raise UnavailableError(
            "STORE_UNAVAILABLE", "The server cannot use its blob store. Its log has the cause."
        ) from None
