"""Queries to the guidance service as messages, and its client."""

from collections.abc import Sequence
from functools import partial

import grpc
import numpy as np

from sartor import telemetry
from sartor.errors import BadInputError, SartorError, UnavailableError
from sartor.guidance.queries import MOST_PIXELS, MOST_PROMPT_BYTES, Gradients, Model, Query
from sartor.rpc.patience import patiently
from sartor.rpc.status import raising_sartor_errors
from sartor.settings import Settings
from sartor.v1.guidance_pb2 import Prior, ScoreRequest
from sartor.v1.guidance_pb2_grpc import GuidanceServiceStub


def query_to_message(query: Query) -> ScoreRequest:
    return ScoreRequest(
        prior=Prior.ValueType(query.model),
        size=len(query.pixels),
        pixels=query.pixels.astype("<f4").tobytes(),
        condition=query.condition.tobytes(),
        prompt=query.prompt,
        seed=query.seed,
    )


def query_from_message(message: ScoreRequest) -> Query:
    size = message.size
    if message.prior not in map(int, Model):
        raise _invalid(f"{message.prior} is not a prior.")
    if not 1 <= size <= MOST_PIXELS or (len(message.pixels), len(message.condition)) != (12 * size**2, 3 * size**2):
        raise _invalid(f"The size must be from 1 to {MOST_PIXELS}, and both pictures must be of that size.")
    if len(message.prompt.encode()) > MOST_PROMPT_BYTES or message.seed < 0:
        raise _invalid(f"A prompt has at most {MOST_PROMPT_BYTES} bytes, and a seed is not negative.")
    pixels = np.frombuffer(message.pixels, "<f4").reshape(size, size, 3)
    if not ((pixels >= 0) & (pixels <= 1)).all():
        raise _invalid("Pixels must be from 0 to 1.")
    condition = np.frombuffer(message.condition, np.uint8).reshape(size, size, 3)
    return Query(Model(message.prior), pixels, condition, message.prompt, message.seed)


class RemoteGuide:
    """Waits out a restart of the service or of its Triton, so that the optimisation is not lost."""

    def __init__(self, channel: grpc.Channel, settings: Settings) -> None:
        self._stub, self._settings = GuidanceServiceStub(channel), settings

    def __call__(self, queries: Sequence[Query]) -> Gradients:
        try:
            return patiently(partial(self._score, queries), self._settings.stage_patience_s)
        except UnavailableError as error:  # not as UNAVAILABLE, which would start the stage again
            raise SartorError(error.reason, error.message) from error

    def _score(self, queries: Sequence[Query]) -> Gradients:
        with raising_sartor_errors(f"the guidance service at {self._settings.guidance_address}"):
            requests, metadata = map(query_to_message, queries), tuple(telemetry.headers().items())
            responses = list(self._stub.Score(requests, timeout=self._settings.stage_timeout_s, metadata=metadata))
        return [
            np.frombuffer(x.gradient, "<f4").reshape(y.pixels.shape) for x, y in zip(responses, queries, strict=True)
        ]


def _invalid(message: str) -> BadInputError:
    return BadInputError("INVALID_QUERY", message)
