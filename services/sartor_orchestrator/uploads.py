"""Uploaded photos and motion clips, kept until a job has its copy."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

from sartor.blobs import Blobs
from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor.v1.orchestrator_pb2 import Motion, Photo
from sartor_orchestrator.names import Key

PHOTOS, MOTIONS = "photos", "motions"

Upload = TypeVar("Upload", Photo, Motion)


def received(chunks: Iterable[bytes], settings: Settings, limit: str) -> bytes:
    """`limit` names the setting that holds the most bytes."""
    parts, room = [], getattr(settings, limit)
    for chunk in chunks:
        parts.append(chunk)
        if (room := room - len(chunk)) < 0:
            message = f"The file is over the limit of {getattr(settings, limit) / 1e6:g} MB (SARTOR_{limit.upper()})."
            raise BadInputError("FILE_TOO_LARGE", message)
    return b"".join(parts)


class Uploads(Generic[Upload]):
    def __init__(self, blobs: Blobs, settings: Settings, collection: str, kind: type[Upload]) -> None:
        self._blobs, self._settings, self._collection = blobs, settings, collection
        self._kind: type[Upload] = kind
        self._lifetime = timedelta(seconds=settings.upload_lifetime_s)

    def upload(self, tenant: str, chunks: Iterable[bytes]) -> Upload:
        key, data = Key.new(tenant), received(chunks, self._settings, "max_upload_bytes")
        upload = self._kind(name=key.name(self._collection), size_bytes=len(data))
        upload.expire_time.FromDatetime(datetime.now(UTC) + self._lifetime)
        self._blobs.write(self._blob(key), data)
        return upload

    def read(self, key: Key) -> bytes:
        try:
            return self._blobs.read(self._blob(key))
        except FileNotFoundError:
            raise key.not_found(self._collection) from None

    def delete(self, key: Key) -> None:
        if not self._blobs.exists(self._blob(key)):
            raise key.not_found(self._collection)
        self._blobs.delete(self._blob(key))

    def delete_expired(self) -> None:
        self._blobs.delete(*self._blobs.older(self._collection, self._lifetime))

    def _blob(self, key: Key) -> str:
        return f"{self._collection}/{key.path}"
