"""Resources that stay until they are deleted: a row that describes each, and its files as blobs."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Generic, TypeVar

import sqlalchemy as sa

from sartor.blobs import Blobs
from sartor.v1.types_pb2 import Outfit, Scan
from sartor_orchestrator import paging
from sartor_orchestrator.database import Database
from sartor_orchestrator.names import Key

OUTFITS, SCANS = "outfits", "scans"
GLB, SHEET, FILE = "glb", "png", "file"  # the suffixes of an outfit's files, and of a scan's

Resource = TypeVar("Resource", Outfit, Scan)


class Shelf(Generic[Resource]):
    def __init__(
        self, database: Database, blobs: Blobs, collection: str, kind: type[Resource], suffixes: tuple[str, ...]
    ) -> None:
        self._database, self._blobs, self._collection, self._suffixes = database, blobs, collection, suffixes
        self._kind: type[Resource] = kind
        self._table = database.table(
            collection,
            sa.Column("tenant", sa.Text, primary_key=True),
            sa.Column("id", sa.Text, primary_key=True),
            sa.Column("create_time_ms", sa.BigInteger, nullable=False),
            sa.Column("message", sa.LargeBinary, nullable=False),  # of `kind`
            sa.Index(f"sartor_{collection}_by_time", "tenant", "create_time_ms"),
        )

    def store(self, key: Key, summary: Resource, files: Mapping[str, str]) -> Resource:
        """Safe to repeat. `files` gives a blob to copy for each suffix."""
        resource = self._kind(name=key.name(self._collection))
        resource.create_time.GetCurrentTime()
        resource.MergeFrom(summary)
        row = {"create_time_ms": resource.create_time.ToMilliseconds(), "message": resource.SerializeToString()}
        for suffix, blob in files.items():
            self._blobs.copy(blob, self._blob(key, suffix))
        self._database.upsert(self._table, tenant=key.tenant, id=key.id, **row)
        return resource

    def has(self, key: Key) -> bool:
        return bool(self._database.rows(sa.select(self._table.c.id).where(self._is(key))))

    def get(self, key: Key) -> Resource:
        for (message,) in self._database.rows(sa.select(self._table.c.message).where(self._is(key))):
            return self._kind.FromString(message)
        raise key.not_found(self._collection)

    def page(self, tenant: str, page_size: int, page_token: str) -> tuple[list[Resource], str]:
        def fetch(latest_ms: int | None, limit: int) -> list[tuple[int, str, Resource]]:
            query, created = self._table.select().where(self._table.c.tenant == tenant), self._table.c.create_time_ms
            if latest_ms is not None:
                query = query.where(created <= latest_ms)
            rows = self._database.rows(query.order_by(created.desc()).limit(limit))
            return [(row.create_time_ms, row.id, self._kind.FromString(row.message)) for row in rows]

        return paging.page(self._collection, page_size, page_token, fetch)

    def blob(self, key: Key, suffix: str | None = None) -> str:
        """Of the main file, unless another is named."""
        self.get(key)
        return self._blob(key, suffix or self._suffixes[0])

    def signed_url(self, key: Key, lifetime: timedelta, suffix: str | None = None) -> str:
        return self._blobs.signed_url(self.blob(key, suffix), lifetime)

    def read(self, key: Key, suffix: str | None = None) -> bytes:
        try:
            return self._blobs.read(self.blob(key, suffix))
        except FileNotFoundError:
            raise key.not_found(self._collection) from None

    def delete(self, key: Key) -> None:
        if not self.discard(key):
            raise key.not_found(self._collection)

    def discard(self, key: Key) -> bool:
        """Deletes whatever there is of a resource, its files first, and tells whether it existed."""
        self._blobs.delete(*(self._blob(key, suffix) for suffix in self._suffixes))
        return self._database.change(self._table.delete().where(self._is(key))) > 0

    def _is(self, key: Key) -> sa.ColumnElement[bool]:
        return (self._table.c.tenant == key.tenant) & (self._table.c.id == key.id)

    def _blob(self, key: Key, suffix: str) -> str:
        return f"{self._collection}/{key.path}.{suffix}"
