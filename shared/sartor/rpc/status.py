"""Exceptions as `google.rpc.Status`, and back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import cast

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status

from sartor.errors import (
    BadInputError,
    CancelledError,
    ExhaustedError,
    MisconfiguredError,
    MissingModelError,
    NotFoundError,
    SartorError,
    UnauthenticatedError,
    UnavailableError,
)

DOMAIN = "sartor"
BUSY = "BUSY"

logger = logging.getLogger(__name__)


class BusyError(ExhaustedError):
    """This replica of a stage is at work, and another may be free."""


# A subclass comes before its base.
_CODES: dict[type[SartorError], int] = {
    NotFoundError: code_pb2.NOT_FOUND,
    BadInputError: code_pb2.INVALID_ARGUMENT,
    MissingModelError: code_pb2.FAILED_PRECONDITION,
    MisconfiguredError: code_pb2.UNIMPLEMENTED,
    UnauthenticatedError: code_pb2.UNAUTHENTICATED,
    ExhaustedError: code_pb2.RESOURCE_EXHAUSTED,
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
    code = (
        code_pb2.DEADLINE_EXCEEDED
        if error.reason == "DEADLINE_EXCEEDED"
        else next(code for kind, code in _CODES.items() if isinstance(error, kind))
    )
    status = status_pb2.Status(code=code, message=error.message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN))
    if isinstance(error, ExhaustedError) and error.retry_after_s:
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=timedelta(seconds=error.retry_after_s)))
    return status


def from_status(status: status_pb2.Status) -> SartorError:
    info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    for detail in status.details:
        detail.Unpack(info)  # leaves `info` alone for any other type
        detail.Unpack(retry)
    error = (BusyError if info.reason == BUSY else _ERRORS.get(status.code, SartorError))(info.reason, status.message)
    if isinstance(error, ExhaustedError) and retry.HasField("retry_delay"):
        return error.after(retry.retry_delay.ToMilliseconds() / 1000)
    return error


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
                raise UnavailableError(
                    "UNAVAILABLE", f"Cannot reach {peer}. Is it running, and with the same TLS?"
                ) from error
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                raise SartorError("DEADLINE_EXCEEDED", f"No answer in time from {peer}.") from error
            case code:
                raise SartorError(code.name, f"A call to {peer} failed: {call.details()}") from error
