"""`sartor.v1.GuidanceService`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import grpc

from sartor.errors import BadInputError
from sartor.guidance.queries import Gradients, Query
from sartor.rpc.guidance import query_from_message
from sartor.rpc.service import Service
from sartor.rpc.transport import CHANNEL_OPTIONS, identity_for
from sartor.settings import Settings
from sartor.v1 import guidance_pb2_grpc
from sartor.v1.guidance_pb2 import ScoreRequest, ScoreResponse

if TYPE_CHECKING:
    import sartor_guidance.scorer

MOST_QUERIES = 64


class GuidanceServicer(Service, guidance_pb2_grpc.GuidanceServiceServicer):
    grpc_names = ("sartor.v1.GuidanceService",)

    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        self._settings, self._triton = settings, None
        self._compute = ThreadPoolExecutor(1, thread_name_prefix="guidance")  # Triton's calls go side by side
        if settings.triton_address:
            from sartor_guidance.triton_client import TritonGuide  # an extra

            identity = identity_for(settings.triton_address, settings)
            self._triton = TritonGuide(settings.triton_address, settings.stage_timeout_s, CHANNEL_OPTIONS, identity)

    @cached_property
    def _scorers(self) -> "sartor_guidance.scorer.Scorers":
        from sartor_guidance.scorer import Scorers  # diffusers is slow to import, and most runs need no prior

        return Scorers(self._settings)

    def register(self, server: grpc.Server) -> None:
        guidance_pb2_grpc.add_GuidanceServiceServicer_to_server(self, server)

    def warm_up(self) -> None:
        if not self._triton:
            self._compute.submit(lambda: self._scorers.load()).result()

    def close(self) -> None:
        self._compute.shutdown(wait=False, cancel_futures=True)
        if self._triton:
            self._triton.close()

    def Score(self, request_iterator: Iterator[ScoreRequest], context: grpc.ServicerContext) -> Iterator[ScoreResponse]:
        queries = [query_from_message(request) for request in islice(request_iterator, MOST_QUERIES + 1)]
        if len(queries) > MOST_QUERIES:
            raise BadInputError("INVALID_QUERY", f"A call takes at most {MOST_QUERIES} pictures.")
        return (ScoreResponse(gradient=gradient.astype("<f4").tobytes()) for gradient in self._gradients(queries))

    def _gradients(self, queries: Sequence[Query]) -> Gradients:
        return self._triton(queries) if self._triton else self._compute.submit(lambda: self._scorers(queries)).result()
