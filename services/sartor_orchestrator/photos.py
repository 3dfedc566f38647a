"""Uploaded photos, kept until a job has its copy."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from sartor.blobs import Blobs
from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor.v1.orchestrator_pb2 import Photo
from sartor_orchestrator.names import Key

PHOTOS = "photos"


class Photos:
    def __init__(self, blobs: Blobs, settings: Settings) -> None:
        self._blobs = blobs
        self._max_bytes = settings.max_upload_bytes
        self._lifetime = timedelta(seconds=settings.upload_lifetime_s)

    def upload(self, tenant: str, chunks: Iterable[bytes]) -> Photo:
        data = bytearray()
        for chunk in chunks:
            data += chunk
            if len(data) > self._max_bytes:
                raise BadInputError(
                    "FILE_TOO_LARGE",
                    f"The file is over the limit of {self._max_bytes / 1e6:g} MB (SARTOR_MAX_UPLOAD_BYTES).",
                )
        key = Key.new(tenant)
        photo = Photo(name=key.name(PHOTOS), size_bytes=len(data))
        photo.expire_time.FromDatetime(datetime.now(UTC) + self._lifetime)
        self._blobs.write(_blob(key), bytes(data))
        return photo

    def read(self, key: Key) -> bytes:
        try:
            return self._blobs.read(_blob(key))
        except FileNotFoundError:
            raise key.not_found(PHOTOS) from None

    def delete(self, key: Key) -> None:
        if not self._blobs.delete(_blob(key)):
            raise key.not_found(PHOTOS)

    def delete_expired(self) -> None:
        oldest = datetime.now(UTC) - self._lifetime
        self._blobs.delete(*(blob for blob, written in self._blobs.under(PHOTOS) if written < oldest))


def _blob(key: Key) -> str:
    return f"{PHOTOS}/{key.path}"
