"""Metrics, traces and logs. A log line and a span name the job that they belong to, and nothing of its content."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry import propagate, trace
from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 256, 1024)
_JOB_HEADER = "sartor-job"

CALLS = Counter("sartor_calls", "gRPC calls that this process answered.", ["method", "code"])
CALL_SECONDS = Histogram("sartor_call_seconds", "The time to answer them.", ["method"], buckets=_SECONDS)
COMPUTE_SECONDS = Histogram("sartor_compute_seconds", "A stage's own work on one call.", ["service"], buckets=_SECONDS)
STAGE_SECONDS = Histogram("sartor_stage_seconds", "A call to a stage, with its waits.", ["stage"], buckets=_SECONDS)
STAGE_DEMAND = Gauge("sartor_stage_demand", "Calls that are in a stage or waiting for a free replica.", ["stage"])
JOBS_ENDED = Counter("sartor_jobs_ended", "Jobs that this process ran to their end, by status code.", ["code"])

_job: ContextVar[str] = ContextVar("job", default="")


def headers() -> dict[str, str]:
    """What carries the current trace and job to another process."""
    found = {_JOB_HEADER: job} if (job := _job.get()) else {}
    propagate.inject(found)
    return found


@contextmanager
def span(name: str, carried: Mapping[str, str] | None = None, job: str = "") -> Iterator[None]:
    """Within the span that gave these `headers`, or else within the current one."""
    parent = propagate.extract(carried) if carried else None
    # An error's message can quote the caller's file, so only its reason is kept.
    with (
        naming_job({_JOB_HEADER: job} if job else carried or {}),
        trace.get_tracer("sartor").start_as_current_span(
            name, parent, attributes={"sartor.job": _job.get()}, record_exception=False, set_status_on_exception=False
        ) as own,
    ):
        try:
            yield
        except Exception as error:
            own.set_status(trace.StatusCode.ERROR, str(getattr(error, "reason", type(error).__name__)))
            raise


@contextmanager
def naming_job(carried: Mapping[str, str]) -> Iterator[None]:
    outer = _job.get()
    _job.set(carried.get(_JOB_HEADER, outer))
    try:
        yield
    finally:
        _job.set(outer)


@contextmanager
def exporting(services: Sequence[str], log_level: str) -> Iterator[None]:
    """Logs JSON lines to standard error, and sends spans where OpenTelemetry's own variables say, if they do."""
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(["levelname", "name", "message"], rename_fields={"levelname": "level"}, timestamp=True)
    )
    handler.addFilter(_with_job)
    logging.basicConfig(handlers=[handler])
    for name in ("sartor", *(f"sartor_{service}" for service in services)):
        logging.getLogger(name).setLevel(log_level)
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        yield
        return
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or (f"sartor-{services[0]}" if len(services) == 1 else "sartor")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


def _with_job(record: logging.LogRecord) -> bool:
    if job := _job.get():
        record.job = job
    if (context := trace.get_current_span().get_span_context()).is_valid:
        record.trace_id = trace.format_trace_id(context.trace_id)
    return True
