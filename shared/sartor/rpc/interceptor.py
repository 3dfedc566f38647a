"""What happens round every call that a server answers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import grpc
from google.rpc import code_pb2
from grpc_status import rpc_status

from sartor import telemetry
from sartor.rpc.status import to_status

Guard = Callable[[Mapping[str, str]], str]  # from a call's metadata to its tenant; raises if it has none

TENANT: ContextVar[str] = ContextVar("tenant")


class Interceptor(grpc.ServerInterceptor):
    """Finds the tenant, traces and counts the call, and sends a servicer's exception as a status."""

    def __init__(self, guard: Guard | None) -> None:
        self._guard = guard

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None or method.startswith("/grpc."):  # health and reflection are open, and set their own status
            return handler
        kind = next(k for k in ("unary_unary", "unary_stream", "stream_unary", "stream_stream") if getattr(handler, k))
        behaviour = getattr(handler, kind)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            with self._answering(method, context):
                return behaviour(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._answering(method, context):
                yield from behaviour(request, context)

        return handler._replace(**{kind: stream if handler.response_streaming else answer})

    @contextmanager
    def _answering(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        metadata = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
        name, code = method.rpartition("/")[2], int(code_pb2.CANCELLED)
        # The public is not trusted to name a job, or to have its baggage passed on.
        carried = {key: value for key, value in metadata.items() if not self._guard or key.startswith("trace")}
        try:
            with telemetry.span(method.removeprefix("/"), carried), telemetry.CALL_SECONDS.labels(name).time():
                if self._guard:
                    TENANT.set(self._guard(metadata))
                yield
            code = code_pb2.OK
        except grpc.RpcError:  # the caller left in mid-stream
            raise
        except Exception as error:
            with telemetry.naming_job(carried):
                status = to_status(error)
            code = status.code
            context.abort_with_status(rpc_status.to_status(status))
        finally:
            telemetry.CALLS.labels(name, code_pb2.Code.Name(code)).inc()
