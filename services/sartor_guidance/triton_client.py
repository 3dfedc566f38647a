"""A `Guide` that asks a Triton server."""

import re
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import grpc

from sartor.errors import MissingModelError, SartorError, UnavailableError
from sartor.guidance.queries import Gradients, Query
from sartor_guidance.triton_tensors import MODEL, OUTPUT, to_tensors

try:
    from tritonclient.grpc import InferenceServerClient, InferInput
    from tritonclient.utils import np_to_triton_dtype
except ImportError as error:
    message = f"SARTOR_TRITON_ADDRESS needs tritonclient: `pip install 'sartor[triton]'` ({error})"
    raise MissingModelError("EXTRA_MISSING", message) from error

_DOWN = {str(code) for code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.NOT_FOUND)}


class TritonGuide:
    """Sends each picture apart, so that Triton batches them with those of other jobs."""

    def __init__(
        self,
        address: str,
        timeout_s: float,
        channel_options: Sequence[tuple[str, int]],
        identity: Sequence[Path] | None = None,
    ) -> None:
        """`identity` is the authority, key and certificate for mutual TLS."""
        self._address, self._timeout_s = address, timeout_s
        self._client = InferenceServerClient(
            address, False, bool(identity), *identity or (), channel_args=list(channel_options)
        )

    def __call__(self, queries: Sequence[Query]) -> Gradients:
        return [answer.result() for answer in [self._ask(query) for query in queries]]

    def is_ready(self) -> bool:
        return bool(self._client.is_model_ready(MODEL, client_timeout=self._timeout_s))

    def close(self) -> None:
        self._client.close()

    def _ask(self, query: Query) -> Future[Any]:
        answer: Future[Any] = Future()

        def answered(result: Any, error: Any) -> None:
            if error:
                answer.set_exception(self._failure(error))
            else:
                answer.set_result(result.as_numpy(OUTPUT)[0])

        inputs = [
            InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
            for name, x in to_tensors(query).items()
        ]
        self._client.async_infer(MODEL, inputs, answered, client_timeout=self._timeout_s)
        return answer

    def _failure(self, error: Any) -> SartorError:
        if ours := re.match(r"(MODEL_[A-Z]+): (.*)", error.message(), re.DOTALL):
            return MissingModelError(ours[1], f"On Triton: {ours[2]}")
        if error.status() in _DOWN:
            message = f"Cannot reach Triton's `{MODEL}` at {self._address}. Start it, or unset SARTOR_TRITON_ADDRESS."
            return UnavailableError("TRITON_UNAVAILABLE", message)
        return SartorError("TRITON_FAILED", f"Triton at {self._address} failed: {error.message()}")
