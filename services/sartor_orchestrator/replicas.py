"""Orchestrators that share a database watch one another, and take over the jobs of one that has died."""

import logging
import time

import sqlalchemy as sa
from dbos import DBOS

from sartor_orchestrator.database import Database

BEAT_S, DEAD_AFTER_S = 1.0, 7.0

logger = logging.getLogger(__name__)


class Replicas:
    def __init__(self, database: Database, name: str, queue: str) -> None:
        self._database, self._name, self._queue = database, name, queue
        columns = sa.Column("name", sa.Text, primary_key=True), sa.Column("seen_ms", sa.BigInteger, nullable=False)
        self._table = database.table("replicas", *columns)
        self._last_beat = self._steady_since = float("-inf")
        self.beat()

    def beat(self) -> None:
        self._database.upsert(self._table, name=self._name, seen_ms=self._database.now_ms())
        if (now := time.monotonic()) - self._last_beat > 3 * BEAT_S:
            self._steady_since = now
        self._last_beat = now

    def take_over(self) -> None:
        database, table, jobs = self._database, self._table, self._database.jobs.c
        # After an outage of the database, every replica looks dead until it has had time to beat again.
        if self._last_beat - self._steady_since > DEAD_AFTER_S / 2 and time.monotonic() - self._last_beat < 2 * BEAT_S:
            database.change(table.delete().where(table.c.seen_ms < database.now_ms() - 1000 * DEAD_AFTER_S))
        orphaned = (
            sa.select(jobs.executor_id).distinct().where(jobs.status == "PENDING", jobs.queue_name == self._queue)
        )
        if dead := [
            name for (name,) in database.rows(orphaned.where(jobs.executor_id.not_in(sa.select(table.c.name))))
        ]:
            taken = DBOS.recover_workflows(dead)
            logger.warning(
                "Queued again the jobs of replicas that are gone", extra={"replicas": dead, "jobs": len(taken)}
            )

    def leave(self) -> None:
        """The others need not wait to take this one's jobs."""
        self._database.change(self._table.delete().where(self._table.c.name == self._name))
