"""A tenant's jobs in the order in which they ended, as a stream that can be taken up again."""

import re
import threading
from collections.abc import Callable, Iterator

import sqlalchemy as sa

from sartor.errors import BadInputError, ExhaustedError, UnavailableError
from sartor_orchestrator.database import Database
from sartor_orchestrator.names import Key
from sartor_orchestrator.records import UNFINISHED

# An ending is stamped before it is committed, so the latest are held back until none can still come before them.
SETTLING_MS = 2000
POLL_S, BATCH, MOST_STREAMS = 0.5, 100, 100


class Endings:
    def __init__(self, database: Database, closing: threading.Event) -> None:
        self._database, self._closing, self._streams = database, closing, threading.Semaphore(MOST_STREAMS)

    def after(self, tenant: str, token: str, is_wanted: Callable[[], bool]) -> Iterator[tuple[Key, str]]:
        """Each job with the token that goes on after it. No token starts with the oldest."""
        if not (match := re.fullmatch(r"(\d{1,15})-([0-9a-f]{0,16})", token or "0-")):
            raise BadInputError("INVALID_RESUME_TOKEN", "The resume token did not come from `WatchJobs`.")
        if not self._streams.acquire(blocking=False):  # each holds one of the server's threads
            raise ExhaustedError("TOO_MANY_WATCHERS", "The server has too many open streams.").after(10)
        jobs, last = self._database.jobs.c, (int(match[1]), Key(tenant, match[2]).path)
        place = sa.tuple_(jobs.completed_at, jobs.workflow_uuid)
        own = sa.select(*place).where(jobs.workflow_uuid.startswith(f"{tenant}/"), jobs.status.not_in(UNFINISHED))
        try:
            while is_wanted():
                settled = jobs.completed_at.between(last[0], self._database.now_ms() - SETTLING_MS)
                later = place > sa.tuple_(sa.literal(last[0], sa.BigInteger), sa.literal(last[1]))
                rows = self._database.rows(own.where(settled, later).order_by(*place).limit(BATCH))
                for ended_ms, path in rows:
                    last = ended_ms, path
                    yield Key.of_path(path), f"{ended_ms}-{Key.of_path(path).id}"
                if self._closing.wait(0 if rows else POLL_S):
                    raise UnavailableError("UNAVAILABLE", "The server is stopping. Go on from the last token.")
        finally:
            self._streams.release()
