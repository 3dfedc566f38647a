"""How many jobs are unfinished: for admitting another, and for the metrics."""

from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sartor.errors import ExhaustedError, UnavailableError
from sartor.settings import Settings
from sartor_orchestrator.database import Database
from sartor_orchestrator.records import UNFINISHED

RETRY_AFTER_S = 10.0


class Backlog(Collector):
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._jobs = database, settings, database.jobs.c

    def admit(self, tenant: str) -> None:
        """Calls that race can pass a limit by a few."""
        jobs, count = self._jobs, sa.func.count()
        query = sa.select(count, count.filter(jobs.queue_partition_key == tenant)).where(jobs.status.in_(UNFINISHED))
        [(everyones, own)] = self._database.rows(query)
        if own >= self._settings.tenant_max_unfinished_jobs:
            raise ExhaustedError("QUOTA_EXCEEDED", f"You have {own} unfinished jobs, which is your limit.").after(
                RETRY_AFTER_S
            )
        if everyones >= self._settings.max_unfinished_jobs:
            raise ExhaustedError("QUEUE_FULL", "The server's queue is full.").after(RETRY_AFTER_S)

    def unfinished(self) -> set[str]:
        """Their keys' paths."""
        query = sa.select(self._jobs.workflow_uuid).where(self._jobs.status.in_(UNFINISHED))
        return {path for (path,) in self._database.rows(query)}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Every replica reports the same figures, and none while the database is away."""
        jobs = self._jobs
        query = sa.select(jobs.status, sa.func.count(), sa.func.min(jobs.created_at)).where(jobs.status.in_(UNFINISHED))
        with suppress(UnavailableError):
            found = {status: rest for status, *rest in self._database.rows(query.group_by(jobs.status))}
            now_ms = self._database.now_ms()
            depth = GaugeMetricFamily("sartor_jobs", "Unfinished jobs, over all replicas.", labels=["state"])
            for state, status in zip(("queued", "running"), UNFINISHED, strict=True):
                depth.add_metric([state], found.get(status, (0,))[0])
            yield depth
            waited_s = (now_ms - found.get("ENQUEUED", (0, now_ms))[1]) / 1000
            yield GaugeMetricFamily("sartor_oldest_queued_seconds", "The age of the oldest queued job.", waited_s)
