"""A job as a DBOS workflow. Each stage is a step, so a resumed job skips those that it finished."""

import contextvars
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dbos import DBOS
from google.protobuf.message import Message
from google.rpc import code_pb2

from sartor import telemetry
from sartor.blobs import Blobs
from sartor.errors import ExhaustedError, UnavailableError
from sartor.options import Preset
from sartor.rpc.patience import patiently
from sartor.settings import Settings
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator.database import is_full, storage_full
from sartor_orchestrator.jobs import Jobs
from sartor_orchestrator.names import Key
from sartor_orchestrator.plans import plan
from sartor_orchestrator.records import Order, outcome_record, past_deadline, progress_record
from sartor_orchestrator.shelves import GLB, SHEET, Shelf
from sartor_orchestrator.stages import Stages

_STOP_TIMEOUT_S = 10.0
_PAPER_SLOWNESS = 24  # times the usual timeout, for 8,000 steps through Stable Diffusion

Outcome = dict[str, Any]

logger = logging.getLogger(__name__)


class _Halt(BaseException):
    """Leaves a job as the database has it: cancelled, deleted, or to be resumed. DBOS records only an Exception."""


class Workflow:
    def __init__(self, settings: Settings, stages: Stages, blobs: Blobs, jobs: Jobs, outfits: Shelf[Outfit]) -> None:
        self._settings = settings
        self._blobs = blobs
        self._jobs = jobs
        self._outfits = outfits
        self._stages = stages
        self._halt_at = math.inf
        self._closed = threading.Event()
        self._running: list[Key] = []
        self._running_changed = threading.Condition()

    def run(self, order: Order) -> Outcome:
        with self._running_changed:
            self._running.append(order.key)
        try:
            with telemetry.span("job", order.trace, order.key.path):
                logger.info("Job started")
                outcome = self._run_stages(order) or self._step(order, "store", partial(self._store, order))
                assert outcome is not None
                with suppress(UnavailableError):  # a sweep will
                    self._blobs.delete(*order.blobs)  # every step is recorded by now, so a resumed job would need none
                code = code_pb2.Code.Name(outcome.get("error", {}).get("code", code_pb2.OK))
                telemetry.JOBS_ENDED.labels(code).inc()
                logger.info("Job ended", extra={"code": code})
                return outcome
        except BaseException:
            if self._halt_at < math.inf:  # a free slot would take another job from the queue, only to halt it too
                self._closed.wait()
            contextvars.Context().run(self._abandon, order)  # in the workflow's context, each query would be a step
            raise
        finally:
            with self._running_changed:
                self._running.remove(order.key)
                self._running_changed.notify_all()

    def ends_within(self, key: Key, seconds: float) -> bool:
        """Waits that long, unless this process runs the job and is done with it sooner."""
        with self._running_changed:
            was_running = key in self._running
            return self._running_changed.wait_for(lambda: was_running and key not in self._running, seconds)

    def halt_within(self, seconds: float) -> None:
        """No job begins another stage, and those still in one halt then, without failing."""
        self._halt_at = min(self._halt_at, time.monotonic() + seconds)

    def close(self, wait: bool) -> None:
        """Call it just before the executor stops taking jobs."""
        self._closed.set()
        with self._running_changed:
            self._running_changed.wait_for(lambda: not self._running, _STOP_TIMEOUT_S * wait)

    def _run_stages(self, order: Order) -> Outcome | None:
        """Returns the first failure."""
        for stage, request in plan(order).items():
            if failure := self._step(order, stage, partial(self._call, order, stage, request)):
                return failure
        return None

    def _step(self, order: Order, name: str, action: Callable[[], Outcome | None]) -> Outcome | None:
        def step() -> Outcome | None:
            try:
                return action()
            except Exception as error:
                self._halt_if_unwanted(order)  # cancelling deletes a step's input, which is no failure of the job
                failure = storage_full() if is_full(error) else error
                if isinstance(failure, ExhaustedError):  # makes room to record the failure
                    self._blobs.delete(*order.blobs)
                return outcome_record(failure)

        return DBOS.run_step({"name": name}, step)

    def _call(self, order: Order, stage: str, request: Message) -> None:
        if self._halt_at < math.inf:
            raise _Halt
        start = time.monotonic()

        def check() -> None:
            self._halt_if_unwanted(order)
            if order.is_late:
                raise past_deadline()

        def report(progress: float) -> None:
            DBOS.set_event(stage, progress_record(progress, time.monotonic() - start))

        check()
        report(0.0)
        slowness = _PAPER_SLOWNESS if order.task.options.preset is Preset.PAPER else 1
        self._stages.call(stage, request, check, report, patience_s=self._settings.stage_patience_s, slowness=slowness)
        logger.info("Stage finished", extra={"stage": stage, "seconds": round(time.monotonic() - start, 3)})

    def _store(self, order: Order) -> Outcome:
        def store() -> Outfit:
            summary = Outfit.FromString(self._blobs.read(order.blob("summary")))
            summary.has_sheet = order.task.render_sheet
            files = {GLB: order.blob("glb")} | ({SHEET: order.blob("sheet")} if summary.has_sheet else {})
            return self._outfits.store(order.key, summary, files)

        return outcome_record(patiently(store, self._settings.stage_patience_s, partial(self._halt_if_unwanted, order)))

    def _abandon(self, order: Order) -> None:
        with suppress(UnavailableError):  # a sweep will
            self._jobs.tidy(order.key, order.blobs)
        self._halt_if_unwanted(order)  # DBOS would log a cancellation that it noticed first as a crash

    def _halt_if_unwanted(self, order: Order) -> None:
        with suppress(UnavailableError):  # while the database is away, nobody can cancel the job or take it over
            if time.monotonic() >= self._halt_at or not self._jobs.is_ours(order):
                raise _Halt
