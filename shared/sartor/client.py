"""The Python SDK. Importing it imports no torch.

    with Client.embedded() as client:  # or Client.connect("127.0.0.1:50051")
        outfit = client.reconstruct(Path("photo.jpg"))
        Path("outfit.glb").write_bytes(client.download(outfit.name))

Every failure is a `sartor.errors.SartorError`.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.longrunning import operations_pb2_grpc
from google.longrunning import operations_proto_pb2 as operations
from google.protobuf.duration import from_timedelta
from google.protobuf.duration_pb2 import Duration

from sartor.categories import Category
from sartor.errors import SartorError, UnavailableError
from sartor.inputs import Source, is_scan, open_input, with_textures
from sartor.job import Job
from sartor.options import ReconstructionOptions
from sartor.rpc import transport
from sartor.rpc.messages import category_to_message, options_to_message
from sartor.rpc.service import SERVICES
from sartor.rpc.status import raising_sartor_errors
from sartor.settings import Settings
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from sartor.v1.types_pb2 import GARMENT_FORMAT_GLB, GARMENT_FORMAT_OBJ, Outfit, RenderOptions, Scan, Wear

_CALL_TIMEOUT_S = 60.0
_WORK_TIMEOUT_S = 600.0  # of transfers, and of what is computed while the caller waits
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
    ],
    "loadBalancingConfig": [{"round_robin": {}}],
}

_CHANNEL_OPTIONS = [("grpc.service_config", json.dumps(_SERVICE_CONFIG))]

Response = TypeVar("Response")
Resource = TypeVar("Resource", Outfit, Scan, api.Photo, api.Motion)


def _duration(time: timedelta | None) -> Duration | None:
    return None if time is None else from_timedelta(time)


class Client:
    def __init__(self, channel: grpc.Channel, address: str, token: str | None = None) -> None:
        self._metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._peer = f"the Sartor server at {address}"
        self._api = OrchestratorServiceStub(channel)
        self._operations = operations_pb2_grpc.OperationsStub(channel)

    @classmethod
    @contextmanager
    def connect(cls, address: str, token: str | None = None, ca: Path | None = None) -> Iterator[Client]:
        """A client of a running `sartor serve`, with TLS unless it is on this machine and there is no `ca`.

        `token` and `ca` default to SARTOR_TOKEN and SARTOR_SERVER_CA.
        """
        settings = Settings()
        with transport.open_channel(address, _CHANNEL_OPTIONS, ca or settings.server_ca) as channel:
            yield cls(channel, address, token or (settings.token.get_secret_value() if settings.token else None))

    @classmethod
    @contextmanager
    def embedded(cls, settings: Settings | None = None, services: Sequence[str] = SERVICES) -> Iterator[Client]:
        """A client of services that run in this process. Leaving the block cancels its unfinished jobs."""
        from sartor.rpc import host  # a client of a server needs none of this

        with host.embed(services, settings or Settings()) as address, transport.open_channel(address) as channel:
            yield cls(channel, address)

    def reconstruct(
        self, source: Source, options: ReconstructionOptions = _DEFAULT_OPTIONS, *, sheet: bool = False
    ) -> Outfit:
        """Submits a job and waits for its outfit."""
        return self.wait(self.submit(source, options, sheet=sheet).name).result()

    def submit(
        self,
        source: Source | Scan,
        options: ReconstructionOptions = _DEFAULT_OPTIONS,
        *,
        sheet: bool = False,
        request_id: str = "",
        priority: int = 0,
        timeout: timedelta | None = None,
    ) -> Job:
        """Starts a job on a photo or a scan.

        `sheet` also draws the outfit from several sides; a `request_id` makes a repeat harmless.
        """
        request = api.ReconstructOutfitRequest(
            options=options_to_message(options),
            render_sheet=sheet,
            request_id=request_id,
            priority=priority,
            timeout=_duration(timeout),
        )
        with ExitStack() as stack:
            if isinstance(source, Scan):
                request.scan = source.name
            elif is_scan(source):
                request.scan = stack.enter_context(self.temporary(self.upload_scan(source))).name
            else:
                photo = self._upload(self._api.UploadPhoto, api.UploadPhotoRequest, source)
                request.photo = stack.enter_context(self.temporary(photo)).name
            return Job(self._call(self._api.ReconstructOutfit, request))

    def layer(self, source: Source, strategy: int = 0) -> bytes:
        """A scan's layered PLY. Nothing stays on the server."""
        with (
            self.temporary(self.upload_scan(source)) as scan,
            self.temporary(self.segment(scan.name, strategy)) as done,
        ):
            return self.download_scan(done.name)

    def segment(self, name: str, strategy: int = 0) -> Scan:
        """Layers a stored scan, as a new one."""
        return self._call(self._api.SegmentScan, api.SegmentScanRequest(name=name, strategy=strategy), _WORK_TIMEOUT_S)

    def try_on(
        self, person: str, wear: Sequence[tuple[str, Sequence[Category]]], *, tuck: bool = False
    ) -> api.TryOnResponse:
        """Takes the names of stored outfits, each to wear with its categories, or with none for every garment."""
        garments = [Wear(outfit=name, categories=map(category_to_message, categories)) for name, categories in wear]
        return self._call(self._api.TryOn, api.TryOnRequest(person=person, wear=garments, tuck=tuck), _WORK_TIMEOUT_S)

    def animate(
        self,
        name: str,
        motion: Source,
        *,
        frame: int | None = None,
        request_id: str = "",
        priority: int = 0,
        timeout: timedelta | None = None,
    ) -> Job:
        """Starts a job that plays a BVH clip on a stored outfit, or poses it as one frame."""
        with self.temporary(self._upload(self._api.UploadMotion, api.UploadMotionRequest, motion)) as clip:
            request = api.AnimateOutfitRequest(
                name=name,
                motion=clip.name,
                frame=frame,
                request_id=request_id,
                priority=priority,
                timeout=_duration(timeout),
            )
            return Job(self._call(self._api.AnimateOutfit, request))

    def export(self, name: str, category: Category, *, obj: bool = False) -> bytes:
        """One garment alone, as a GLB or as a ZIP of an OBJ and its texture."""
        kind = GARMENT_FORMAT_OBJ if obj else GARMENT_FORMAT_GLB
        request = api.ExportGarmentRequest(name=name, category=category_to_message(category), format=kind)
        return self._download(self._api.ExportGarment, request)

    def render(self, name: str, *, yaw: float = 0, height_px: int = 0, turntable: int = 0, rest: bool = False) -> bytes:
        """A PNG, or an animated WebP of `turntable` frames."""
        options = RenderOptions(yaw_degrees=yaw, height_px=height_px, turntable_frames=turntable, rest_pose=rest)
        return self._download(self._api.RenderOutfit, api.RenderOutfitRequest(name=name, options=options))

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
        pages = self._pages(self._operations.ListOperations, operations.ListOperationsRequest())
        return (Job(operation) for page in pages for operation in page.operations)

    def watch_jobs(self, resume_token: str = "") -> Iterator[tuple[Job, str]]:
        """Each job as it ends, with the token to go on from. It reconnects by itself, and never ends."""
        while True:
            call = self._api.WatchJobs(api.WatchJobsRequest(resume_token=resume_token), metadata=self._metadata)
            try:
                with raising_sartor_errors(self._peer):
                    for ended in call:
                        yield Job(ended.operation), (resume_token := ended.resume_token)
            except UnavailableError:
                time.sleep(1)
            finally:
                call.cancel()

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
        return (x for page in self._pages(self._api.ListOutfits, api.ListOutfitsRequest()) for x in page.outfits)

    def upload_outfit(self, source: Source) -> Outfit:
        return self._upload(self._api.UploadOutfit, api.UploadOutfitRequest, source)

    def download(self, name: str) -> bytes:
        """An outfit's GLB."""
        return self._download(self._api.DownloadOutfit, api.DownloadOutfitRequest(name=name))

    def download_sheet(self, name: str) -> bytes:
        """The PNG of an outfit from several sides."""
        return self._download(
            self._api.DownloadOutfit, api.DownloadOutfitRequest(name=name, file=api.OUTFIT_FILE_SHEET)
        )

    def signed_url(self, name: str, *, sheet: bool = False, lifetime: timedelta | None = None) -> str:
        """For a browser to fetch an outfit's or a scan's file from the server's bucket."""
        file = api.OUTFIT_FILE_SHEET if sheet else api.OUTFIT_FILE_GLB
        return self._call(
            self._api.SignDownload, api.SignDownloadRequest(name=name, file=file, lifetime=_duration(lifetime))
        ).url

    def delete_outfit(self, name: str) -> None:
        self._call(self._api.DeleteOutfit, api.DeleteOutfitRequest(name=name))

    def upload_scan(self, source: Source) -> Scan:
        """An OBJ's textures go with it."""
        return self._upload(self._api.UploadScan, api.UploadScanRequest, with_textures(source))

    def get_scan(self, name: str) -> Scan:
        return self._call(self._api.GetScan, api.GetScanRequest(name=name))

    def list_scans(self) -> Iterator[Scan]:
        """Newest first, fetched a page at a time."""
        return (x for page in self._pages(self._api.ListScans, api.ListScansRequest()) for x in page.scans)

    def download_scan(self, name: str) -> bytes:
        return self._download(self._api.DownloadScan, api.DownloadScanRequest(name=name))

    def delete_scan(self, name: str) -> None:
        self._call(self._api.DeleteScan, api.DeleteScanRequest(name=name))

    @contextmanager
    def temporary(self, resource: Resource) -> Iterator[Resource]:
        """Deletes an outfit, a scan or an upload when the block ends, if the server can still be reached."""
        method = f"Delete{type(resource).__name__}"
        try:
            yield resource
        finally:
            with suppress(SartorError):
                self._call(getattr(self._api, method), getattr(api, f"{method}Request")(name=resource.name))

    def _upload(self, method: Callable[..., Response], part: Callable[..., object], source: Source) -> Response:
        with open_input(source) as file:
            return self._call(method, (part(chunk=chunk) for chunk in transport.chunks(file)), _WORK_TIMEOUT_S)

    def _download(self, method: Callable[..., Any], request: object) -> bytes:
        with raising_sartor_errors(self._peer):
            return b"".join(part.chunk for part in method(request, timeout=_WORK_TIMEOUT_S, metadata=self._metadata))

    def _pages(self, method: Callable[..., Any], request: Any) -> Iterator[Any]:
        while True:
            yield (page := self._call(method, request))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _call(self, method: Callable[..., Response], request: object, timeout_s: float = _CALL_TIMEOUT_S) -> Response:
        with raising_sartor_errors(self._peer):
            return method(request, timeout=timeout_s, metadata=self._metadata)
