"""What DBOS keeps of a job, as JSON, and how that reads as a `google.longrunning.Operation`."""

from __future__ import annotations

import time
from typing import Any, Literal, get_args

from dbos import WorkflowStatus
from google.longrunning.operations_proto_pb2 import Operation
from google.protobuf import json_format
from pydantic import BaseModel

from sartor.errors import CancelledError, SartorError
from sartor.options import ReconstructionOptions
from sartor.rpc.service import STAGES
from sartor.rpc.status import to_status
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator.names import Key

OPERATIONS = "operations"
WORK = "work"
EXPIRED = "expired"
MOST_PRIORITY = 9
UNFINISHED = ["ENQUEUED", "PENDING"]

Part = Literal[
    "photo", "scan", "outfit", "motion", "observation", "survey", "templates", "checkpoint", "glb", "sheet", "summary"
]

# Roughly their shares of a job's time.
_STAGE_PERCENT = {"perception": 20, "layering": 20, "templates": 30, "reconstruction": 50, "fitting": 100}


class Task(BaseModel, frozen=True):
    """What a job is to do with its inputs."""

    options: ReconstructionOptions = ReconstructionOptions()
    render_sheet: bool = False
    frame: int | None = None
    priority: int = 0
    timeout_s: float | None = None


class Input(BaseModel, frozen=True):
    id: str
    sha256: str


class Order(BaseModel, frozen=True):
    """A job's input."""

    key: Key
    nonce: str  # keeps apart the blobs of two submissions with one request id
    inputs: dict[Part, Input]
    task: Task
    deadline: float | None = None  # seconds since the epoch
    trace: dict[str, str] = {}  # the headers of the call that submitted it
    format_version: Literal[1] = 1

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    @classmethod
    def of(cls, status: WorkflowStatus) -> Order:
        assert status.input is not None
        return cls.model_validate(status.input["args"][0])

    def blob(self, part: Part) -> str:
        return f"{WORK}/{self.key.path}.{self.nonce}.{part}"

    @property
    def blobs(self) -> list[str]:
        return [self.blob(part) for part in get_args(Part)]


def job_of_blob(blob: str) -> Key:
    return Key.of_path(blob.removeprefix(f"{WORK}/").rsplit(".", 2)[0])


def is_input(blob: str) -> bool:
    return blob.endswith((".photo", ".scan", ".outfit", ".motion"))


def outcome_record(result: Outfit | Exception) -> dict[str, Any]:
    """A job's output. A failure is an output too, so that its status is kept whole."""
    operation = Operation()
    if isinstance(result, Exception):
        operation.error.CopyFrom(to_status(result))
    else:
        operation.response.Pack(result)
    return json_format.MessageToDict(operation)


def progress_record(progress: float, seconds: float) -> dict[str, Any]:
    """The event that a job keeps under each stage's name."""
    stage = api.StageProgress(progress=progress)
    stage.duration.FromMilliseconds(round(seconds * 1000))
    return json_format.MessageToDict(stage)


def state_of(status: WorkflowStatus) -> api.JobState.ValueType:
    match status.status:
        case "ENQUEUED":
            return api.JOB_STATE_QUEUED
        case "PENDING":
            return api.JOB_STATE_RUNNING
        case "CANCELLED" if not _expired(status):
            return api.JOB_STATE_CANCELLED
        case "SUCCESS" if status.output and "response" in status.output:
            return api.JOB_STATE_SUCCEEDED
        case _:
            return api.JOB_STATE_FAILED


def to_operation(status: WorkflowStatus, events: dict[str, Any]) -> Operation:
    operation = Operation(name=Key.of_path(status.workflow_id).name(OPERATIONS), done=status.status not in UNFINISHED)
    if operation.done:
        json_format.ParseDict(status.output or outcome_record(_why_no_output(status)), operation)
    stages = [json_format.ParseDict(events[name], api.StageProgress(stage=name)) for name in STAGES if name in events]
    metadata = api.JobMetadata(
        state=state_of(status),
        stages=stages,
        progress_percent=int(sum(_STAGE_PERCENT[stage.stage] * stage.progress for stage in stages)),
    )
    metadata.create_time.FromMilliseconds(status.created_at or 0)
    if status.completed_at:
        # DBOS stamps whole seconds on an older SQLite, which could put the end before the start.
        metadata.end_time.FromMilliseconds(max(status.completed_at, status.created_at or 0))
    operation.metadata.Pack(metadata)
    return operation


def past_deadline() -> SartorError:
    return SartorError("DEADLINE_EXCEEDED", "The job did not end within its timeout.")


def _expired(status: WorkflowStatus) -> bool:
    """A job that is still queued at its deadline is cancelled with this mark."""
    return bool((status.attributes or {}).get(EXPIRED))


def _why_no_output(status: WorkflowStatus) -> SartorError:
    match status.status:
        case "CANCELLED" if _expired(status):
            return past_deadline()
        case "CANCELLED":
            return CancelledError("CANCELLED", "The job was cancelled.")
        case "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
            return SartorError("TOO_MANY_RESTARTS", "The job was given up: the server kept stopping while it ran.")
        case _:
            return SartorError("INTERNAL", "The job failed unexpectedly. The server's log has the cause.")
