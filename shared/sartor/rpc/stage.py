"""The base of the services that compute: blobs in, progress on the way, blobs out."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import ClassVar

import grpc

from sartor.blobs import Blobs
from sartor.errors import SartorError
from sartor.rpc.service import Service
from sartor.rpc.status import CancelledError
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

    def load_models(self) -> object:
        """Loads what `work` would otherwise load on first use."""
        return None

    def warm_up(self) -> None:
        self._compute.submit(self.load_models).result()

    def close(self) -> None:
        self._compute.shutdown(wait=False, cancel_futures=True)

    def read(self, key: str) -> bytes:
        try:
            return self._blobs.read(key)
        except FileNotFoundError:
            raise SartorError(
                "BLOB_NOT_FOUND", "A stage cannot find its input. All services must share one SARTOR_HOME."
            ) from None

    def run(self, work: Callable[[Progress], dict[str, bytes]], context: grpc.ServicerContext) -> Iterator[float]:
        """Runs `work` in its turn and stores the blobs that it returns, yielding its progress at a steady pace.

        The callback that `work` is given raises once the caller has left.
        """
        latest = 0.0

        def report(fraction: float) -> None:
            nonlocal latest
            if not context.is_active():
                raise CancelledError("CANCELLED", "The caller has left.")
            latest = fraction

        def work_and_store() -> None:
            report(0.0)
            outputs = work(report)
            report(1.0)
            for key, data in outputs.items():
                self._blobs.write(key, data)

        future = self._compute.submit(work_and_store)
        while wait([future], REPORT_INTERVAL_S).not_done:
            yield latest
        future.result()
        yield 1.0
