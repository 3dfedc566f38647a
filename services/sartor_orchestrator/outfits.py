"""Finished outfits: a row that describes each, and its files as blobs."""

import sqlalchemy as sa

from sartor.blobs import Blobs
from sartor.errors import BadInputError
from sartor.rpc.status import NotFoundError
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator import paging
from sartor_orchestrator.names import Key

OUTFITS = "outfits"

_TABLE = sa.Table(
    "sartor_outfits",
    sa.MetaData(),
    sa.Column("tenant", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("create_time_ms", sa.BigInteger, nullable=False),
    sa.Column("message", sa.LargeBinary, nullable=False),  # a sartor.v1.Outfit
)
_BY_TIME = sa.Index("sartor_outfits_by_time", _TABLE.c.tenant, _TABLE.c.create_time_ms)


class Outfits:
    def __init__(self, engine: sa.Engine, blobs: Blobs) -> None:
        self._engine = engine
        self._blobs = blobs
        with engine.begin() as connection:  # `create_all` checks first, which races with another process
            connection.execute(sa.schema.CreateTable(_TABLE, if_not_exists=True))
            connection.execute(sa.schema.CreateIndex(_BY_TIME, if_not_exists=True))

    def store(self, key: Key, summary: Outfit, glb_blob: str, sheet_blob: str) -> Outfit:
        """Safe to repeat. `sheet_blob` may be empty."""
        outfit = Outfit(name=key.name(OUTFITS), has_sheet=bool(sheet_blob))
        outfit.create_time.GetCurrentTime()
        outfit.MergeFrom(summary)
        self._blobs.copy(glb_blob, _glb(key))
        if sheet_blob:
            self._blobs.copy(sheet_blob, _sheet(key))
        with self._engine.begin() as connection:
            connection.execute(_TABLE.delete().where(_is(key)))
            connection.execute(
                _TABLE.insert().values(
                    tenant=key.tenant,
                    id=key.id,
                    create_time_ms=outfit.create_time.ToMilliseconds(),
                    message=outfit.SerializeToString(),
                )
            )
        return outfit

    def get(self, key: Key) -> Outfit:
        with self._engine.connect() as connection:
            message = connection.scalar(sa.select(_TABLE.c.message).where(_is(key)))
        if message is None:
            raise key.not_found(OUTFITS)
        return Outfit.FromString(message)

    def page(self, tenant: str, page_size: int, page_token: str) -> tuple[list[Outfit], str]:
        def fetch(latest_ms: int | None, limit: int) -> list[tuple[int, str, Outfit]]:
            query = _TABLE.select().where(_TABLE.c.tenant == tenant)
            if latest_ms is not None:
                query = query.where(_TABLE.c.create_time_ms <= latest_ms)
            with self._engine.connect() as connection:
                rows = connection.execute(query.order_by(_TABLE.c.create_time_ms.desc()).limit(limit))
                return [(row.create_time_ms, row.id, Outfit.FromString(row.message)) for row in rows]

        return paging.page(OUTFITS, page_size, page_token, fetch)

    def read(self, key: Key, file: api.OutfitFile.ValueType) -> bytes:
        if file not in api.OutfitFile.values():
            raise BadInputError("INVALID_FILE", f"{file} is not one of an outfit's files.")
        outfit = self.get(key)
        wants_sheet = file == api.OUTFIT_FILE_SHEET
        if wants_sheet and not outfit.has_sheet:
            raise NotFoundError("SHEET_NOT_FOUND", f"{outfit.name} has no sheet: its job did not ask for one.")
        try:
            return self._blobs.read(_sheet(key) if wants_sheet else _glb(key))
        except FileNotFoundError:  # deleted just now
            raise key.not_found(OUTFITS) from None

    def delete(self, key: Key) -> None:
        if not self.discard(key):
            raise key.not_found(OUTFITS)

    def discard(self, key: Key) -> bool:
        """Deletes whatever there is of an outfit, and tells whether it existed."""
        self._blobs.delete(_glb(key), _sheet(key))  # first, so that a crash leaves no file that nothing lists
        with self._engine.begin() as connection:
            return connection.execute(_TABLE.delete().where(_is(key))).rowcount > 0


def _is(key: Key) -> sa.ColumnElement[bool]:
    return (_TABLE.c.tenant == key.tenant) & (_TABLE.c.id == key.id)


def _glb(key: Key) -> str:
    return f"{OUTFITS}/{key.path}.glb"


def _sheet(key: Key) -> str:
    return f"{OUTFITS}/{key.path}.png"
