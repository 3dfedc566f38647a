"""Submitting, reading, stopping and clearing up after jobs."""

import hashlib
import secrets
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from dbos import WorkflowStatus
from google.longrunning.operations_proto_pb2 import Operation

from sartor import telemetry
from sartor.blobs import Blobs
from sartor.errors import BadInputError, ExhaustedError
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator import paging
from sartor_orchestrator.backlog import Backlog
from sartor_orchestrator.database import is_full, storage_full
from sartor_orchestrator.executor import Executor
from sartor_orchestrator.names import Key
from sartor_orchestrator.records import (
    EXPIRED,
    OPERATIONS,
    UNFINISHED,
    WORK,
    Input,
    Order,
    Part,
    Task,
    is_input,
    job_of_blob,
    state_of,
    to_operation,
)
from sartor_orchestrator.shelves import Shelf

MAX_REQUEST_ID = 128

_SUBMIT_TIME = timedelta(minutes=10)  # a job's inputs are written before its row, by at most this long


# Where each input is, and how to read it. A repeated call need not: its uploads may have been deleted since.
Sources = Mapping[Part, tuple[Key, Callable[[Key], bytes]]]


class Jobs:
    def __init__(self, executor: Executor, backlog: Backlog, blobs: Blobs, outfits: Shelf[Outfit]) -> None:
        self._executor = executor
        self._backlog = backlog
        self._dbos = executor.client
        self._blobs = blobs
        self._outfits = outfits

    def submit(self, tenant: str, sources: Sources, task: Task, request_id: str) -> Operation:
        if len(request_id) > MAX_REQUEST_ID:
            raise BadInputError("INVALID_REQUEST_ID", f"A request id has at most {MAX_REQUEST_ID} characters.")
        key = Key.of_request(tenant, request_id) if request_id else Key.new(tenant)
        status = self._find(key)
        if status is None:
            self._backlog.admit(tenant)
            files = {part: read(source) for part, (source, read) in sources.items()}
            inputs = {part: Input(id=sources[part][0].id, sha256=_digest(data)) for part, data in files.items()}
            order = Order(
                key=key,
                nonce=secrets.token_hex(4),
                inputs=inputs,
                task=task,
                deadline=task.timeout_s and time.time() + task.timeout_s,
                trace=telemetry.headers(),
            )
            try:
                for part, data in files.items():
                    self._blobs.write(order.blob(part), data)
                self._executor.enqueue(order)
            except Exception as error:
                if not (is_full(error) or isinstance(error, ExhaustedError)):
                    raise
                self._blobs.delete(*order.blobs)
                raise storage_full() if is_full(error) else error from None
            status = self._require(key)
            if Order.of(status).nonce != order.nonce:  # a twin of this call came first
                self._blobs.delete(*order.blobs)
        # DBOS would return the first job for any arguments.
        first = Order.of(status)
        if first.task != task or not _has_inputs(first, sources):
            raise BadInputError("REQUEST_ID_REUSED", "That request id was used for another file or other options.")
        return self._operation(status)

    def get(self, key: Key) -> Operation:
        return self._operation(self._require(key))

    def is_unfinished(self, key: Key) -> bool:
        status = self._find(key)
        return status is not None and status.status in UNFINISHED

    def is_ours(self, order: Order) -> bool:
        """Whether this very order is still this process's to run.

        Its job may have been taken over, or deleted and its request id used again.
        """
        status = self._find(order.key)
        running_here = status is not None and (status.status, status.executor_id) == ("PENDING", self._executor.name)
        return running_here and status is not None and Order.of(status).nonce == order.nonce

    def page(self, tenant: str, page_size: int, page_token: str) -> tuple[list[Operation], str]:
        def fetch(latest_ms: int | None, limit: int) -> list[tuple[int, str, WorkflowStatus]]:
            # DBOS rounds this time down, after a trip through a float.
            end = None if latest_ms is None else datetime.fromtimestamp((latest_ms + 0.5) / 1000, UTC).isoformat()
            found = self._dbos.list_workflows(
                workflow_id_prefix=f"{tenant}/", end_time=end, limit=limit, sort_desc=True, load_input=False
            )
            return [(job.created_at or 0, Key.of_path(job.workflow_id).id, job) for job in found]

        jobs, next_token = paging.page(OPERATIONS, page_size, page_token, fetch)
        return [self._operation(job) for job in jobs], next_token

    def cancel(self, key: Key) -> None:
        order = Order.of(self._require(key))
        self._dbos.cancel_workflow(key.path)
        self.tidy(key, order.blobs)

    def delete(self, key: Key) -> None:
        self.cancel(key)
        self._outfits.discard(key)
        self._dbos.delete_workflow(key.path)

    def tidy(self, key: Key, blobs: list[str]) -> None:
        """If a job has ended or is gone, deletes its working blobs, and an outfit that it stored too late."""
        status = self._find(key)
        if status is not None and status.status in UNFINISHED:
            return
        if status is None or state_of(status) != api.JOB_STATE_SUCCEEDED:
            self._outfits.discard(key)
        self._blobs.delete(*blobs)

    def sweep(self) -> None:
        """Clears up after processes that were killed, and after stages that wrote for a job that had ended."""
        self._executor.retire_dead_runs()
        submitted_before = datetime.now(UTC) - _SUBMIT_TIME
        unfinished = self._backlog.unfinished()
        for blob, written in self._blobs.under(WORK):
            key = job_of_blob(blob)
            if key.path not in unfinished and (not is_input(blob) or written < submitted_before or self._find(key)):
                self.tidy(key, [blob])

    def _find(self, key: Key) -> WorkflowStatus | None:
        """A running job watches its own deadline. A queued one is ended here, when it is next looked at."""
        status = next(iter(self._dbos.list_workflows(workflow_ids=[key.path])), None)
        if status is None or status.status != "ENQUEUED" or not Order.of(status).is_late:
            return status
        self._dbos.update_workflow_attributes(key.path, {EXPIRED: True})
        self._dbos.cancel_workflow(key.path)
        self._blobs.delete(*Order.of(status).blobs)
        return self._find(key)

    def _operation(self, status: WorkflowStatus) -> Operation:
        return to_operation(status, self._executor.database.events_of(status.workflow_id))

    def _require(self, key: Key) -> WorkflowStatus:
        if status := self._find(key):
            return status
        raise key.not_found(OPERATIONS)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _has_inputs(order: Order, sources: Sources) -> bool:
    return order.inputs.keys() == sources.keys() and all(
        order.inputs[part].id == key.id or order.inputs[part].sha256 == _digest(read(key))
        for part, (key, read) in sources.items()
    )
