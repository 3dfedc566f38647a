"""The orchestrator's calls to the stages."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from google.protobuf.message import Message

from sartor.rpc import transport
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


class Stages:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._settings = settings
        self._stubs = {
            x: _STUBS[x](stack.enter_context(transport.open_channel(settings.address_of(x)))) for x in STAGES
        }

    def call(self, stage: str, request: Message, report: Callable[[float], None], patience: int = 1) -> None:
        """Calls the method that the request is named for. If `report` raises, the stage is told to stop."""
        method = getattr(self._stubs[stage], type(request).__name__.removesuffix("Request"))
        call = method(request, timeout=patience * self._settings.stage_timeout_s)
        try:
            with raising_sartor_errors(f"the {stage} service at {self._settings.address_of(stage)}"):
                for response in call:
                    report(response.progress)
        finally:
            call.cancel()
