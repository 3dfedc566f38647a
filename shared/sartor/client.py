"""The Python SDK. Importing it imports no torch.

    with Client.embedded() as client:  # or Client.connect("127.0.0.1:50051")
        outfit = client.reconstruct(Path("photo.jpg"))
        Path("outfit.glb").write_bytes(client.download(outfit.name))

Every failure is a `sartor.errors.SartorError`.
"""

from __future__ import annotations

import io
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import grpc
from google.longrunning import operations_pb2_grpc
from google.longrunning import operations_proto_pb2 as operations

from sartor.errors import BadInputError, SartorError
from sartor.options import ReconstructionOptions
from sartor.rpc import host, transport
from sartor.rpc.messages import options_to_message
from sartor.rpc.service import SERVICES
from sartor.rpc.status import from_status, raising_sartor_errors
from sartor.settings import Settings
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from sartor.v1.types_pb2 import Outfit

_CALL_TIMEOUT_S = 60.0
_TRANSFER_TIMEOUT_S = 600.0
_PROGRESS_INTERVAL = timedelta(seconds=0.5)
_DEFAULT_OPTIONS = ReconstructionOptions()

# A job outlives a restart of its server, so waiting for one does too.
_SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [{"service": "google.longrunning.Operations", "method": "WaitOperation"}],
            "waitForReady": True,
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.2s",
                "maxBackoff": "2s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ]
}

Response = TypeVar("Response")


@dataclass(frozen=True)
class Job:
    """A reconstruction, as it stood when the server was asked."""

    operation: operations.Operation

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def done(self) -> bool:
        return self.operation.done

    @property
    def metadata(self) -> api.ReconstructOutfitMetadata:
        return api.ReconstructOutfitMetadata.FromString(self.operation.metadata.value)

    @property
    def state(self) -> str:
        """queued, running, succeeded, failed or cancelled."""
        return api.JobState.Name(self.metadata.state).removeprefix("JOB_STATE_").lower()

    @property
    def stage(self) -> str | None:
        """The last stage that began."""
        return next(reversed(self.stage_seconds), None)

    @property
    def stage_seconds(self) -> dict[str, float]:
        return {stage.stage: stage.duration.ToMilliseconds() / 1000 for stage in self.metadata.stages}

    @property
    def error(self) -> SartorError | None:
        return from_status(self.operation.error) if self.operation.HasField("error") else None

    def result(self) -> Outfit:
        """The outfit. Raises the job's error if it has one."""
        if not self.done:
            raise BadInputError("JOB_NOT_DONE", f"{self.name} is still {self.state}.")
        if error := self.error:
            raise error
        return Outfit.FromString(self.operation.response.value)


class Client:
    def __init__(self, channel: grpc.Channel, address: str) -> None:
        self._peer = f"the Sartor server at {address}"
        self._api = OrchestratorServiceStub(channel)
        self._operations = operations_pb2_grpc.OperationsStub(channel)

    @classmethod
    @contextmanager
    def connect(cls, address: str) -> Iterator[Client]:
        """A client of a running `sartor serve`."""
        with transport.open_channel(address, [("grpc.service_config", json.dumps(_SERVICE_CONFIG))]) as channel:
            yield cls(channel, address)

    @classmethod
    @contextmanager
    def embedded(cls, settings: Settings | None = None, services: Sequence[str] = SERVICES) -> Iterator[Client]:
        """A client of services that run in this process. Leaving the block cancels its unfinished jobs."""
        with host.embed(services, settings or Settings()) as address, cls.connect(address) as client:
            yield client

    def reconstruct(
        self, photo: Path | bytes, options: ReconstructionOptions = _DEFAULT_OPTIONS, *, sheet: bool = False
    ) -> Outfit:
        """Submits a job and waits for its outfit."""
        return self.wait(self.submit(photo, options, sheet=sheet).name).result()

    def submit(
        self,
        photo: Path | bytes,
        options: ReconstructionOptions = _DEFAULT_OPTIONS,
        *,
        sheet: bool = False,
        request_id: str = "",
    ) -> Job:
        """Starts a job. `sheet` also draws the outfit from several sides; a `request_id` makes a repeat harmless."""
        request = api.ReconstructOutfitRequest(
            options=options_to_message(options), render_sheet=sheet, request_id=request_id
        )
        with io.BytesIO(photo) if isinstance(photo, bytes) else open_input(photo) as file:
            chunks = (api.UploadPhotoRequest(chunk=chunk) for chunk in transport.chunks(file))
            request.photo = self._call(self._api.UploadPhoto, chunks, _TRANSFER_TIMEOUT_S).name
        try:
            return Job(self._call(self._api.ReconstructOutfit, request))
        finally:
            with suppress(SartorError):  # it expires anyway
                self._call(self._api.DeletePhoto, api.DeletePhotoRequest(name=request.photo))

    def wait(self, name: str, on_progress: Callable[[Job], None] | None = None, timeout_s: float | None = None) -> Job:
        """Returns the job once it is done, or as it stands soon after the timeout."""
        start = time.monotonic()
        request = operations.WaitOperationRequest(name=name, timeout=_PROGRESS_INTERVAL)
        while True:
            job = Job(self._call(self._operations.WaitOperation, request))
            if on_progress:
                on_progress(job)
            if job.done or (timeout_s is not None and time.monotonic() - start >= timeout_s):
                return job

    def get_job(self, name: str) -> Job:
        return Job(self._call(self._operations.GetOperation, operations.GetOperationRequest(name=name)))

    def list_jobs(self) -> Iterator[Job]:
        """Newest first, fetched a page at a time."""
        request = operations.ListOperationsRequest()
        while True:
            page = self._call(self._operations.ListOperations, request)
            yield from map(Job, page.operations)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def cancel_job(self, name: str) -> None:
        """Does nothing to a job that is done."""
        self._call(self._operations.CancelOperation, operations.CancelOperationRequest(name=name))

    def delete_job(self, name: str) -> None:
        """Stops the job and deletes it with all that it made, its outfit included."""
        self._call(self._operations.DeleteOperation, operations.DeleteOperationRequest(name=name))

    def get_outfit(self, name: str) -> Outfit:
        return self._call(self._api.GetOutfit, api.GetOutfitRequest(name=name))

    def list_outfits(self) -> Iterator[Outfit]:
        """Newest first, fetched a page at a time."""
        request = api.ListOutfitsRequest()
        while True:
            page = self._call(self._api.ListOutfits, request)
            yield from page.outfits
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def download(self, name: str) -> bytes:
        """An outfit's GLB."""
        return self._download(name, api.OUTFIT_FILE_GLB)

    def download_sheet(self, name: str) -> bytes:
        """The PNG of an outfit from several sides."""
        return self._download(name, api.OUTFIT_FILE_SHEET)

    def delete_outfit(self, name: str) -> None:
        self._call(self._api.DeleteOutfit, api.DeleteOutfitRequest(name=name))

    def _download(self, name: str, file: api.OutfitFile.ValueType) -> bytes:
        request = api.DownloadOutfitRequest(name=name, file=file)
        with raising_sartor_errors(self._peer):
            return b"".join(part.chunk for part in self._api.DownloadOutfit(request, timeout=_TRANSFER_TIMEOUT_S))

    def _call(self, method: Callable[..., Response], request: object, timeout_s: float = _CALL_TIMEOUT_S) -> Response:
        with raising_sartor_errors(self._peer):
            return method(request, timeout=timeout_s)


def open_input(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise BadInputError("UNREADABLE_FILE", f"Cannot read the file: {error.strerror}.") from error
