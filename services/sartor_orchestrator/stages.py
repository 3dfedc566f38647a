"""The orchestrator's calls to the stages."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from google.protobuf.message import Message

from sartor import telemetry
from sartor.errors import SartorError, UnavailableError
from sartor.rpc import transport
from sartor.rpc.patience import patiently
from sartor.rpc.service import STAGES
from sartor.rpc.status import raising_sartor_errors
from sartor.settings import Settings
from sartor.v1.fitting_pb2_grpc import FittingServiceStub
from sartor.v1.layering_pb2_grpc import LayeringServiceStub
from sartor.v1.perception_pb2_grpc import PerceptionServiceStub
from sartor.v1.reconstruction_pb2_grpc import ReconstructionServiceStub
from sartor.v1.templates_pb2_grpc import TemplatesServiceStub

_STUBS: dict[str, Any] = {
    "perception": PerceptionServiceStub,
    "layering": LayeringServiceStub,
    "templates": TemplatesServiceStub,
    "reconstruction": ReconstructionServiceStub,
    "fitting": FittingServiceStub,
}
MOST_LOST_WORKERS = 3


class Stages:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._settings = settings
        self._stubs = {
            name: _STUBS[name](stack.enter_context(transport.open_service_channel(settings.address_of(name), settings)))
            for name in STAGES
        }
        for name in STAGES:  # an autoscaler needs the series before the first call
            telemetry.STAGE_DEMAND.labels(name)

    def call(
        self,
        stage: str,
        request: Message,
        check: Callable[[], None],
        report: Callable[[float], None] = lambda progress: None,
        *,
        patience_s: float,
        slowness: int = 1,
    ) -> None:
        """Calls the method that the request is named for, on the first replica that is free.

        `check` is called twice a second, and raises to stop the stage. `slowness` multiplies the usual timeout.
        """
        method = getattr(self._stubs[stage], type(request).__name__.removesuffix("Request"))
        timeout_s, lost = slowness * self._settings.stage_timeout_s, 0

        def attempt() -> None:
            nonlocal lost
            call, accepted = method(request, timeout=timeout_s, metadata=tuple(telemetry.headers().items())), False
            try:
                with raising_sartor_errors(f"the {stage} service at {self._settings.address_of(stage)}"):
                    for response in call:
                        accepted = True
                        check()
                        report(response.progress)
            except UnavailableError as error:
                lost += accepted and error.reason == "UNAVAILABLE"
                if lost >= MOST_LOST_WORKERS:
                    message = f"The {stage} service died {lost} times while it worked on this input."
                    raise SartorError("WORKER_KEEPS_DYING", message) from error
                raise
            finally:
                call.cancel()

        with (
            telemetry.span(stage),
            telemetry.STAGE_SECONDS.labels(stage).time(),
            telemetry.STAGE_DEMAND.labels(stage).track_inprogress(),
        ):
            while True:  # a worker that is lost was up, so the patience starts again
                before = lost
                try:
                    return patiently(attempt, patience_s, check, busy_s=timeout_s)
                except UnavailableError:
                    if lost == before:
                        raise
