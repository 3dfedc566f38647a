"""The store through which services hand each other large data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from obstore.store import LocalStore, ObjectStore

from sartor.settings import Settings


class Blobs:
    """Bytes by key. A write appears whole or not at all, and reading a missing key raises FileNotFoundError."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    @classmethod
    def open(cls, settings: Settings) -> Blobs:
        folder = settings.home / "blobs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(LocalStore(folder))

    def read(self, key: str) -> bytes:
        return self._store.get(key).bytes().to_bytes()

    def write(self, key: str, data: bytes) -> None:
        self._store.put(key, data, use_multipart=False)

    def copy(self, source: str, target: str) -> None:
        self._store.copy(source, target)

    def delete(self, *keys: str) -> int:
        """Returns how many of the keys existed."""
        deleted = 0
        for key in keys:
            with suppress(FileNotFoundError):
                self._store.delete(key)
                deleted += 1
        return deleted

    def delete_older(self, folder: str, age: timedelta) -> None:
        oldest = datetime.now(UTC) - age
        self.delete(*(key for key, written in self.under(folder) if written < oldest))

    def under(self, folder: str) -> Iterator[tuple[str, datetime]]:
        """Every key below a folder, with the time at which it was written."""
        for page in self._store.list(folder):
            for blob in page:
                yield blob["path"], blob["last_modified"]
