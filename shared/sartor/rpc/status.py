"""Exceptions as `google.rpc.Status`, and back."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status

from sartor.errors import BadInputError, MissingModelError, SartorError

DOMAIN = "sartor"

logger = logging.getLogger(__name__)


class NotFoundError(BadInputError):
    """The caller has no resource of that name."""


class UnavailableError(SartorError):
    """A service cannot be reached or started. Trying again later may help."""


class CancelledError(SartorError):
    """The job was stopped before its end."""


# A subclass comes before its base.
_CODES: dict[type[SartorError], int] = {
    NotFoundError: code_pb2.NOT_FOUND,
    BadInputError: code_pb2.INVALID_ARGUMENT,
    MissingModelError: code_pb2.FAILED_PRECONDITION,
    UnavailableError: code_pb2.UNAVAILABLE,
    CancelledError: code_pb2.CANCELLED,
    SartorError: code_pb2.INTERNAL,
}
_ERRORS = {code: kind for kind, code in _CODES.items()}


def to_status(error: Exception) -> status_pb2.Status:
    """An unforeseen exception is logged, not sent: its text is not meant for callers."""
    if not isinstance(error, SartorError):
        logger.error("Unexpected failure", exc_info=error)
        error = SartorError("INTERNAL", f"Sartor failed unexpectedly ({type(error).__name__}). Its log has the cause.")
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    status = status_pb2.Status(code=code, message=error.message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN))
    return status


def from_status(status: status_pb2.Status) -> SartorError:
    info = error_details_pb2.ErrorInfo()
    for detail in status.details:
        detail.Unpack(info)  # leaves `info` alone for any other type
    return _ERRORS.get(status.code, SartorError)(info.reason, status.message)


@contextmanager
def raising_sartor_errors(peer: str) -> Iterator[None]:
    """Turns a failed call into the exception that the server raised, or into one that names the peer."""
    try:
        yield
    except grpc.RpcError as error:
        call = cast(grpc.Call, error)
        if status := rpc_status.from_call(call):
            raise from_status(status) from None
        match call.code():
            case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:  # a server that stops cancels its calls
                raise UnavailableError("UNAVAILABLE", f"Cannot reach {peer}. Is it running?") from error
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                raise SartorError("DEADLINE_EXCEEDED", f"No answer in time from {peer}.") from error
            case code:
                raise SartorError(code.name, f"A call to {peer} failed: {call.details()}") from error


class StatusInterceptor(grpc.ServerInterceptor):
    """Lets servicers raise exceptions, and sends each as a status."""

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler = continuation(handler_call_details)
        if handler is None or handler_call_details.method.startswith("/grpc."):  # health and reflection set their own
            return handler
        kind = next(k for k in ("unary_unary", "unary_stream", "stream_unary", "stream_stream") if getattr(handler, k))
        behaviour = getattr(handler, kind)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            with _aborting(context):
                return behaviour(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with _aborting(context):
                yield from behaviour(request, context)

        return handler._replace(**{kind: stream if handler.response_streaming else answer})


@contextmanager
def _aborting(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError:  # the caller left in mid-stream
        raise
    except Exception as error:
        context.abort_with_status(rpc_status.to_status(to_status(error)))
