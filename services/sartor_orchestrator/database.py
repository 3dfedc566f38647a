"""The database of jobs and resources: SQLite in SARTOR_HOME, or Postgres."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import sqlalchemy as sa
from dbos import DBOS
from sqlalchemy.dialects import postgresql, sqlite

from sartor.errors import ExhaustedError, MisconfiguredError, UnavailableError
from sartor.settings import Settings

FORMAT_VERSION = 1  # of all that Sartor stores in it
_SCHEMA_LOCK = 0x5A4707
_DISK_FULL = ("SQLITE_FULL", "53100")  # SQLite's name and Postgres's number

logger = logging.getLogger(__name__)


def engine_of(settings: Settings) -> sa.Engine:
    """Its failures are Sartor's own errors."""
    if settings.database_url:
        url = sa.make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
        arguments = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
        engine = sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, pool_size=10, hide_parameters=True)
    else:
        (folder := settings.home / "jobs").mkdir(mode=0o700, parents=True, exist_ok=True)
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(folder / "sartor.sqlite")), connect_args={"timeout": 30}
        )
    sa.event.listen(engine, "handle_error", _translate)
    return engine


def is_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    return getattr(cause, "sqlite_errorname", getattr(cause, "sqlstate", None)) in _DISK_FULL


def storage_full() -> ExhaustedError:
    return ExhaustedError("STORAGE_FULL", "The server's database has no room left.")


def _translate(context: sa.engine.ExceptionContext) -> None:
    if is_full(context.original_exception):
        raise storage_full()
    if (context.is_disconnect or context.connection is None) and not context.is_pre_ping:
        logger.warning("The database failed: %s", str(context.original_exception).partition("\n")[0])
        raise UnavailableError("DATABASE_UNAVAILABLE", "The server cannot reach its database. Its log has the cause.")


class Database:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        """Opens it, and leaves on `stack` how to close it."""
        self.engine = engine_of(settings)
        stack.callback(self.engine.dispose)
        self.shared, self.url = bool(settings.database_url), self.engine.url.render_as_string(hide_password=False)
        self._check_format()
        DBOS.migrate(self.url)
        # DBOS's own, for what its client cannot count or order.
        names = (
            "workflow_uuid",
            "status",
            "queue_name",
            "queue_partition_key",
            "executor_id",
            "created_at",
            "completed_at",
        )
        self.jobs = sa.table("workflow_status", *map(sa.column, names), schema="dbos" if self.shared else None)

    def events_of(self, job: str) -> dict[str, Any]:
        """`DBOS.get_all_events` would wait out an outage, and holds no answer during a shutdown."""
        events = sa.table(
            "workflow_events", *map(sa.column, ("workflow_uuid", "key", "value")), schema=self.jobs.schema
        ).c
        return {
            k: json.loads(x)
            for k, x in self.rows(sa.select(events.key, events.value).where(events.workflow_uuid == job))
        }

    def table(self, name: str, *parts: sa.Column[Any] | sa.Index) -> sa.Table:
        table = sa.Table(f"sartor_{name}", sa.MetaData(), *parts)
        with self.engine.begin() as connection:  # `create_all` checks first, which races with another process
            if self.shared:  # and in Postgres so does IF NOT EXISTS
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            connection.execute(sa.schema.CreateTable(table, if_not_exists=True))
            for index in table.indexes:
                connection.execute(sa.schema.CreateIndex(index, if_not_exists=True))
        return table

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.execute(query).all()

    def change(self, *statements: sa.Executable) -> int:
        """In one transaction. Returns how many rows the last one changed."""
        with self.engine.begin() as connection:
            return [connection.execute(statement).rowcount for statement in statements][-1]

    def upsert(self, table: sa.Table, **values: object) -> None:
        insert = (postgresql if self.shared else sqlite).insert(table).values(values)
        self.change(insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=values))

    def now_ms(self) -> int:
        """Replicas compare times by the database's clock alone."""
        seconds = self.rows(sa.select(sa.extract("epoch", sa.func.now())))[0][0] if self.shared else time.time()
        return int(1000 * seconds)

    def _check_format(self) -> None:
        table = self.table("format", sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
        [(stored,)] = self.rows(sa.select(sa.func.max(table.c.version)))
        if stored is None:
            self.upsert(table, version=FORMAT_VERSION)
        elif stored > FORMAT_VERSION:
            message = f"The database has format {stored}, and this release reads {FORMAT_VERSION}. Use a newer one."
            raise MisconfiguredError("NEWER_FORMAT", message)
