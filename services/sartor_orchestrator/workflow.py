"""A job as a DBOS workflow. Each stage is a step, so a resumed job skips those that it finished."""

import contextvars
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from dbos import DBOS
from google.protobuf.message import Message

from sartor.blobs import Blobs
from sartor.options import Preset
from sartor.rpc.status import UnavailableError
from sartor.settings import Settings
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator.jobs import Jobs
from sartor_orchestrator.plans import plan
from sartor_orchestrator.records import Order, outcome_record, progress_record
from sartor_orchestrator.shelves import GLB, SHEET, Shelf
from sartor_orchestrator.stages import Stages

_RETRY_INTERVAL_S = 0.5
_STOP_TIMEOUT_S = 10.0
_PAPER_PATIENCE = 24  # times the usual timeout, for 8,000 steps through Stable Diffusion

Outcome = dict[str, Any]


class _Halt(BaseException):
    """Leaves a job as the database has it: cancelled, deleted, or to be resumed. DBOS records only an Exception."""


class Workflow:
    def __init__(self, settings: Settings, stages: Stages, blobs: Blobs, jobs: Jobs, outfits: Shelf[Outfit]) -> None:
        self._settings = settings
        self._blobs = blobs
        self._jobs = jobs
        self._outfits = outfits
        self._stages = stages
        self._stopping = threading.Event()
        self._running = 0
        self._running_changed = threading.Condition()

    def run(self, order: Order) -> Outcome:
        self._count(+1)
        try:
            outcome = self._run_stages(order) or self._step(order, "store", lambda: self._store(order))
            assert outcome is not None
            self._blobs.delete(*order.blobs)  # every step is recorded by now, so a resumed job would need none
            return outcome
        except BaseException:
            contextvars.Context().run(self._abandon, order)  # in the workflow's context, each query would be a step
            raise
        finally:
            self._count(-1)

    def stop(self) -> None:
        """Halts the running jobs, without failing them."""
        self._stopping.set()
        with self._running_changed:
            self._running_changed.wait_for(lambda: self._running == 0, _STOP_TIMEOUT_S)

    def _run_stages(self, order: Order) -> Outcome | None:
        """Returns the first failure."""
        for stage, request in plan(order).items():
            if failure := self._step(order, stage, partial(self._call_until_reached, order, stage, request)):
                return failure
        return None

    def _step(self, order: Order, name: str, action: Callable[[], Outcome | None]) -> Outcome | None:
        def step() -> Outcome | None:
            try:
                return action()
            except Exception as error:
                self._halt_if_unwanted(order)  # cancelling deletes a step's input, which is no failure of the job
                return outcome_record(error)

        return DBOS.run_step({"name": name}, step)

    def _call_until_reached(self, order: Order, stage: str, request: Message) -> None:
        # Counted from the first failure, so that an input that kills its stage every time is given up too.
        give_up_at = None
        while True:
            try:
                return self._call(order, stage, request)
            except UnavailableError:
                give_up_at = give_up_at or time.monotonic() + self._settings.stage_patience_s
                if time.monotonic() >= give_up_at:
                    raise
                self._stopping.wait(_RETRY_INTERVAL_S)

    def _call(self, order: Order, stage: str, request: Message) -> None:
        start = time.monotonic()

        def report(progress: float) -> None:
            self._halt_if_unwanted(order)
            DBOS.set_event(stage, progress_record(progress, time.monotonic() - start))

        report(0.0)
        self._stages.call(stage, request, report, _PAPER_PATIENCE if order.task.options.preset is Preset.PAPER else 1)

    def _store(self, order: Order) -> Outcome:
        self._halt_if_unwanted(order)
        summary = Outfit.FromString(self._blobs.read(order.blob("summary")))
        summary.has_sheet = order.task.render_sheet
        files = {GLB: order.blob("glb")} | ({SHEET: order.blob("sheet")} if summary.has_sheet else {})
        return outcome_record(self._outfits.store(order.key, summary, files))

    def _abandon(self, order: Order) -> None:
        self._jobs.tidy(order.key, order.blobs)
        self._halt_if_unwanted(order)  # DBOS would log a cancellation that it noticed first as a crash

    def _halt_if_unwanted(self, order: Order) -> None:
        if self._stopping.is_set() or not self._jobs.is_live(order):
            raise _Halt

    def _count(self, change: int) -> None:
        with self._running_changed:
            self._running += change
            self._running_changed.notify_all()
