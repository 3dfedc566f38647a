"""The base of the services that compute: blobs in, progress on the way, blobs out."""

import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import ClassVar

import grpc

from sartor import telemetry
from sartor.blobs import Blobs
from sartor.errors import CancelledError, SartorError, UnavailableError
from sartor.rpc.patience import patiently
from sartor.rpc.service import Service
from sartor.rpc.status import BUSY, BusyError
from sartor.settings import Settings

REPORT_INTERVAL_S = 0.5  # also how soon the orchestrator acts on a cancellation

Progress = Callable[[float], None]


class Stage(Service):
    # Models are not thread-safe, and torch keeps a thread pool for each thread that calls it.
    threads: ClassVar[int] = 1

    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        self.settings = settings
        self._blobs = Blobs.open(settings)
        self._compute = ThreadPoolExecutor(self.threads, thread_name_prefix=type(self).__name__)
        self._free = threading.Semaphore(self.threads)
        self._stop_at = math.inf

    def load_models(self) -> object:
        """Loads what `work` would otherwise load on first use."""
        return None

    def warm_up(self) -> None:
        self._compute.submit(self.load_models).result()

    def drain(self) -> None:
        self._stop_at = time.monotonic() + self.settings.drain_s - 2 * REPORT_INTERVAL_S

    def close(self) -> None:
        self._compute.shutdown(wait=False, cancel_futures=True)

    def read(self, key: str) -> bytes:
        try:
            return self._blobs.read(key)
        except FileNotFoundError:
            raise SartorError(
                "BLOB_NOT_FOUND", "A stage cannot find its input. All services must share one SARTOR_HOME or store."
            ) from None

    def run(self, work: Callable[[Progress], dict[str, bytes]], context: grpc.ServicerContext) -> Iterator[float]:
        """Runs `work` and stores the blobs that it returns, yielding its progress at a steady pace. Refuses if busy.

        The callback that `work` is given raises once the caller has left.
        """
        latest = 0.0

        def report(fraction: float) -> None:
            nonlocal latest
            if not context.is_active():
                raise CancelledError("CANCELLED", "The caller has left.")
            latest = fraction

        def work_and_store() -> None:
            try:
                with telemetry.COMPUTE_SECONDS.labels(self.grpc_names[0]).time():
                    outputs = work(report)
                report(1.0)
                for key, data in outputs.items():  # the result is dear, so a store that is away is waited for
                    patiently(
                        partial(self._blobs.write, key, data), self.settings.stage_patience_s, partial(report, 1.0)
                    )
            finally:
                self._free.release()

        if not self._free.acquire(blocking=False):
            raise BusyError(BUSY, "Every worker is busy.").after(1)
        future = self._compute.submit(contextvars.copy_context().run, work_and_store)
        yield 0.0  # tells the caller that this worker has its input
        while wait([future], REPORT_INTERVAL_S).not_done:
            if time.monotonic() >= self._stop_at:
                raise UnavailableError("DRAINING", "The stage was stopped before it could finish.")
            yield latest
        future.result()
        yield 1.0
