"""`sartor.v1.PerceptionService`."""

from collections.abc import Iterator
from functools import cached_property

import grpc

from sartor.formats.photo import read_photo
from sartor.rpc.messages import options_from_message
from sartor.rpc.stage import Progress, Stage
from sartor.v1 import perception_pb2_grpc
from sartor.v1.perception_pb2 import PerceiveRequest, PerceiveResponse
from sartor_perception.perceiver import Perceiver


class PerceptionServicer(Stage, perception_pb2_grpc.PerceptionServiceServicer):
    grpc_names = ("sartor.v1.PerceptionService",)

    @cached_property
    def _perceiver(self) -> Perceiver:
        return Perceiver(self.settings)

    def load_models(self) -> Perceiver:
        return self._perceiver

    def register(self, server: grpc.Server) -> None:
        perception_pb2_grpc.add_PerceptionServiceServicer_to_server(self, server)

    def Perceive(self, request: PerceiveRequest, context: grpc.ServicerContext) -> Iterator[PerceiveResponse]:
        def work(progress: Progress) -> dict[str, bytes]:
            photo = read_photo(self.read(request.photo_blob))  # first: refusing a file needs no model
            observation = self._perceiver.perceive(photo, options_from_message(request.options), progress)
            return {request.observation_blob: observation.to_bytes()}

        return (PerceiveResponse(progress=fraction) for fraction in self.run(work, context))
