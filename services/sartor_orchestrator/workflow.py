"""A reconstruction as a DBOS workflow. Each stage is a step, so a resumed job skips those that it finished."""

import contextvars
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from dbos import DBOS

from sartor.blobs import Blobs
from sartor.options import Preset
from sartor.rpc import transport
from sartor.rpc.messages import options_to_message
from sartor.rpc.service import STAGES
from sartor.rpc.status import UnavailableError, raising_sartor_errors
from sartor.settings import Settings
from sartor.v1.perception_pb2 import PerceiveRequest
from sartor.v1.perception_pb2_grpc import PerceptionServiceStub
from sartor.v1.reconstruction_pb2 import ReconstructRequest
from sartor.v1.reconstruction_pb2_grpc import ReconstructionServiceStub
from sartor.v1.templates_pb2 import FitTemplatesRequest
from sartor.v1.templates_pb2_grpc import TemplatesServiceStub
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator.jobs import Jobs
from sartor_orchestrator.outfits import Outfits
from sartor_orchestrator.records import Order, outcome_record, progress_record

_RETRY_INTERVAL_S = 0.5
_STOP_TIMEOUT_S = 10.0
_PAPER_PATIENCE = 24  # times the usual timeout, for 8,000 steps through Stable Diffusion

Outcome = dict[str, Any]


class _Halt(BaseException):
    """Leaves a job as the database has it: cancelled, deleted, or to be resumed. DBOS records only an Exception."""


class Workflow:
    def __init__(self, settings: Settings, stack: ExitStack, blobs: Blobs, jobs: Jobs, outfits: Outfits) -> None:
        self._settings = settings
        self._blobs = blobs
        self._jobs = jobs
        self._outfits = outfits
        self._channels = {
            name: stack.enter_context(transport.open_channel(settings.address_of(name))) for name in STAGES
        }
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
        options = options_to_message(order.options)
        photo, observation, templates = order.blob("photo"), order.blob("observation"), order.blob("templates")
        perceive = PerceiveRequest(options=options, photo_blob=photo, observation_blob=observation)
        fit = FitTemplatesRequest(options=options, observation_blob=observation, templates_blob=templates)
        reconstruct = ReconstructRequest(
            options=options,
            photo_blob=photo,
            observation_blob=observation,
            templates_blob=templates,
            glb_blob=order.blob("glb"),
            summary_blob=order.blob("summary"),
            sheet_blob=_sheet_blob(order),
        )

        def stage(name: str, method: Callable[..., Any], request: object) -> Outcome | None:
            return self._step(order, name, lambda: self._call_until_reached(order, name, method, request))

        perception, fitting, reconstruction = (self._channels[name] for name in STAGES)
        return (
            stage("perception", PerceptionServiceStub(perception).Perceive, perceive)
            or stage("templates", TemplatesServiceStub(fitting).FitTemplates, fit)
            or stage("reconstruction", ReconstructionServiceStub(reconstruction).Reconstruct, reconstruct)
        )

    def _step(self, order: Order, name: str, action: Callable[[], Outcome | None]) -> Outcome | None:
        def step() -> Outcome | None:
            try:
                return action()
            except Exception as error:
                self._halt_if_unwanted(order)  # cancelling deletes a step's input, which is no failure of the job
                return outcome_record(error)

        return DBOS.run_step({"name": name}, step)

    def _call_until_reached(self, order: Order, stage: str, method: Callable[..., Any], request: object) -> None:
        # Counted from the first failure, so that an input that kills its stage every time is given up too.
        give_up_at = None
        while True:
            try:
                return self._call(order, stage, method, request)
            except UnavailableError:
                give_up_at = give_up_at or time.monotonic() + self._settings.stage_patience_s
                if time.monotonic() >= give_up_at:
                    raise
                self._stopping.wait(_RETRY_INTERVAL_S)

    def _call(self, order: Order, stage: str, method: Callable[..., Any], request: object) -> None:
        start = time.monotonic()

        def report(progress: float) -> None:
            self._halt_if_unwanted(order)
            DBOS.set_event(stage, progress_record(progress, time.monotonic() - start))

        report(0.0)
        patience = _PAPER_PATIENCE if order.options.preset is Preset.PAPER else 1
        call = method(request, timeout=patience * self._settings.stage_timeout_s)
        try:
            with raising_sartor_errors(f"the {stage} service at {self._settings.address_of(stage)}"):
                for response in call:
                    report(response.progress)
        finally:
            call.cancel()

    def _store(self, order: Order) -> Outcome:
        self._halt_if_unwanted(order)
        summary = Outfit.FromString(self._blobs.read(order.blob("summary")))
        return outcome_record(self._outfits.store(order.key, summary, order.blob("glb"), _sheet_blob(order)))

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


def _sheet_blob(order: Order) -> str:
    return order.blob("sheet") if order.render_sheet else ""
