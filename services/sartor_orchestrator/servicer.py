"""`sartor.v1.OrchestratorService` and `google.longrunning.Operations`."""

import io
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import grpc
from google.longrunning import operations_pb2_grpc
from google.longrunning import operations_proto_pb2 as operations
from google.protobuf.empty_pb2 import Empty

from sartor.errors import BadInputError, MissingModelError, NotFoundError
from sartor.options import Preset
from sartor.rpc import transport
from sartor.rpc.interceptor import TENANT
from sartor.rpc.messages import options_from_message
from sartor.rpc.service import Service
from sartor.settings import NO_CLOTH_DIFFUSION, Settings
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1 import orchestrator_pb2_grpc
from sartor.v1.types_pb2 import Outfit, Scan
from sartor_orchestrator.access import Access
from sartor_orchestrator.core import Orchestrator
from sartor_orchestrator.errands import Caller
from sartor_orchestrator.jobs import Sources
from sartor_orchestrator.names import Key
from sartor_orchestrator.records import MOST_PRIORITY, OPERATIONS, Task
from sartor_orchestrator.shelves import GLB, OUTFITS, SCANS, SHEET
from sartor_orchestrator.uploads import MOTIONS, PHOTOS

_MAX_WAIT_S = 30.0
_WAIT_POLL_S = 0.1
_RECORDING_S = 0.005  # about how long after a job's end the database has it
_USUAL_URL_LIFETIME, _LONGEST_URL_LIFETIME = timedelta(minutes=15), timedelta(days=1)

Context = grpc.ServicerContext


def _task(request: api.ReconstructOutfitRequest | api.AnimateOutfitRequest, **details: Any) -> Task:
    timeout_s = request.timeout.ToMilliseconds() / 1000 if request.HasField("timeout") else None
    if abs(request.priority) > MOST_PRIORITY or (timeout_s is not None and timeout_s <= 0):
        message = f"A priority is from -{MOST_PRIORITY} to {MOST_PRIORITY}, and a timeout is above zero."
        raise BadInputError("INVALID_OPTION", message)
    return Task(priority=request.priority, timeout_s=timeout_s, **details)


def _key(collection: str, name: str) -> Key:
    return Key.of_name(TENANT.get(), collection, name)


def _caller(context: Context) -> Caller:
    return Caller(TENANT.get(), context.is_active)


def _chunks(data: bytes) -> Iterator[bytes]:
    return transport.chunks(io.BytesIO(data))


class OrchestratorServicer(Service, orchestrator_pb2_grpc.OrchestratorServiceServicer):
    grpc_names = ("sartor.v1.OrchestratorService", "google.longrunning.Operations")

    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        self._settings = settings
        self._core = Orchestrator(settings, embedded=embedded)

    @classmethod
    def guard(cls, settings: Settings) -> Access:
        return Access(settings)

    def drain(self) -> None:
        self._core.drain()

    def register(self, server: grpc.Server) -> None:
        orchestrator_pb2_grpc.add_OrchestratorServiceServicer_to_server(self, server)
        operations_pb2_grpc.add_OperationsServicer_to_server(self, server)

    def close(self) -> None:
        self._core.close()

    def UploadPhoto(self, request_iterator: Iterator[api.UploadPhotoRequest], context: Context) -> api.Photo:
        return self._core.photos.upload(TENANT.get(), (request.chunk for request in request_iterator))

    def DeletePhoto(self, request: api.DeletePhotoRequest, context: Context) -> Empty:
        self._core.photos.delete(_key(PHOTOS, request.name))
        return Empty()

    def ReconstructOutfit(self, request: api.ReconstructOutfitRequest, context: Context) -> operations.Operation:
        sources: Sources
        if request.HasField("scan"):
            sources = {"scan": (_key(SCANS, request.scan), self._core.scans.read)}
        else:
            sources = {"photo": (_key(PHOTOS, request.photo), self._core.photos.read)}
        options = options_from_message(request.options)
        if options.preset is Preset.PAPER and not self._settings.cloth_diffusion:
            raise MissingModelError("MODEL_MISSING", NO_CLOTH_DIFFUSION)
        task = _task(request, options=options, render_sheet=request.render_sheet)
        return self._core.jobs.submit(TENANT.get(), sources, task, request.request_id)

    def GetOutfit(self, request: api.GetOutfitRequest, context: Context) -> Outfit:
        return self._core.outfits.get(_key(OUTFITS, request.name))

    def ListOutfits(self, request: api.ListOutfitsRequest, context: Context) -> api.ListOutfitsResponse:
        outfits, token = self._core.outfits.page(TENANT.get(), request.page_size, request.page_token)
        return api.ListOutfitsResponse(outfits=outfits, next_page_token=token)

    def DownloadOutfit(
        self, request: api.DownloadOutfitRequest, context: Context
    ) -> Iterator[api.DownloadOutfitResponse]:
        key = _key(OUTFITS, request.name)
        data = self._core.outfits.read(key, self._suffix(key, request.file))
        return (api.DownloadOutfitResponse(chunk=chunk) for chunk in _chunks(data))

    def DeleteOutfit(self, request: api.DeleteOutfitRequest, context: Context) -> Empty:
        self._core.outfits.delete(_key(OUTFITS, request.name))
        return Empty()

    def UploadOutfit(self, request_iterator: Iterator[api.UploadOutfitRequest], context: Context) -> Outfit:
        return self._core.errands.upload_outfit(_caller(context), (request.chunk for request in request_iterator))

    def TryOn(self, request: api.TryOnRequest, context: Context) -> api.TryOnResponse:
        return self._core.errands.try_on(_caller(context), request)

    def ExportGarment(self, request: api.ExportGarmentRequest, context: Context) -> Iterator[api.ExportGarmentResponse]:
        data = self._core.errands.export_garment(_caller(context), request)
        return (api.ExportGarmentResponse(chunk=chunk) for chunk in _chunks(data))

    def RenderOutfit(self, request: api.RenderOutfitRequest, context: Context) -> Iterator[api.RenderOutfitResponse]:
        data = self._core.errands.render_outfit(_caller(context), request)
        return (api.RenderOutfitResponse(chunk=chunk) for chunk in _chunks(data))

    def UploadMotion(self, request_iterator: Iterator[api.UploadMotionRequest], context: Context) -> api.Motion:
        return self._core.motions.upload(TENANT.get(), (request.chunk for request in request_iterator))

    def DeleteMotion(self, request: api.DeleteMotionRequest, context: Context) -> Empty:
        self._core.motions.delete(_key(MOTIONS, request.name))
        return Empty()

    def AnimateOutfit(self, request: api.AnimateOutfitRequest, context: Context) -> operations.Operation:
        sources: Sources = {
            "outfit": (_key(OUTFITS, request.name), self._core.outfits.read),
            "motion": (_key(MOTIONS, request.motion), self._core.motions.read),
        }
        task = _task(request, frame=request.frame if request.HasField("frame") else None)
        return self._core.jobs.submit(TENANT.get(), sources, task, request.request_id)

    def UploadScan(self, request_iterator: Iterator[api.UploadScanRequest], context: Context) -> Scan:
        return self._core.errands.upload_scan(_caller(context), (request.chunk for request in request_iterator))

    def SegmentScan(self, request: api.SegmentScanRequest, context: Context) -> Scan:
        return self._core.errands.segment_scan(_caller(context), request)

    def GetScan(self, request: api.GetScanRequest, context: Context) -> Scan:
        return self._core.scans.get(_key(SCANS, request.name))

    def ListScans(self, request: api.ListScansRequest, context: Context) -> api.ListScansResponse:
        scans, token = self._core.scans.page(TENANT.get(), request.page_size, request.page_token)
        return api.ListScansResponse(scans=scans, next_page_token=token)

    def DownloadScan(self, request: api.DownloadScanRequest, context: Context) -> Iterator[api.DownloadScanResponse]:
        data = self._core.scans.read(_key(SCANS, request.name))
        return (api.DownloadScanResponse(chunk=chunk) for chunk in _chunks(data))

    def DeleteScan(self, request: api.DeleteScanRequest, context: Context) -> Empty:
        self._core.scans.delete(_key(SCANS, request.name))
        return Empty()

    def SignDownload(self, request: api.SignDownloadRequest, context: Context) -> api.SignDownloadResponse:
        lifetime = timedelta(seconds=request.lifetime.seconds) if request.HasField("lifetime") else _USUAL_URL_LIFETIME
        if not timedelta(0) < lifetime <= _LONGEST_URL_LIFETIME:
            raise BadInputError("INVALID_OPTION", "A URL lasts from one second to one day.")
        if request.name.startswith(SCANS):
            url = self._core.scans.signed_url(_key(SCANS, request.name), lifetime)
        else:
            key = _key(OUTFITS, request.name)
            url = self._core.outfits.signed_url(key, lifetime, self._suffix(key, request.file))
        response = api.SignDownloadResponse(url=url)
        response.expire_time.FromDatetime(datetime.now(UTC) + lifetime)
        return response

    def WatchJobs(self, request: api.WatchJobsRequest, context: Context) -> Iterator[api.WatchJobsResponse]:
        for key, token in self._core.endings.after(TENANT.get(), request.resume_token, context.is_active):
            with suppress(NotFoundError):  # deleted just now
                yield api.WatchJobsResponse(operation=self._core.jobs.get(key), resume_token=token)

    def _suffix(self, key: Key, file: api.OutfitFile.ValueType) -> str:
        if file not in api.OutfitFile.values():
            raise BadInputError("INVALID_FILE", f"{file} is not one of an outfit's files.")
        if file == api.OUTFIT_FILE_SHEET and not self._core.outfits.get(key).has_sheet:
            raise NotFoundError("SHEET_NOT_FOUND", f"{key.name(OUTFITS)} has no sheet: its job did not ask for one.")
        return SHEET if file == api.OUTFIT_FILE_SHEET else GLB

    def GetOperation(self, request: operations.GetOperationRequest, context: Context) -> operations.Operation:
        return self._core.jobs.get(_key(OPERATIONS, request.name))

    def ListOperations(
        self, request: operations.ListOperationsRequest, context: Context
    ) -> operations.ListOperationsResponse:
        if request.name not in ("", OPERATIONS):
            raise BadInputError("INVALID_NAME", f"Operations have no parent: leave the name empty, or `{OPERATIONS}`.")
        if request.filter:
            raise BadInputError("INVALID_FILTER", "Operations cannot be filtered.")
        jobs, token = self._core.jobs.page(TENANT.get(), request.page_size, request.page_token)
        return operations.ListOperationsResponse(operations=jobs, next_page_token=token)

    def WaitOperation(self, request: operations.WaitOperationRequest, context: Context) -> operations.Operation:
        key = _key(OPERATIONS, request.name)
        asked_s = request.timeout.ToMilliseconds() / 1000 if request.HasField("timeout") else _MAX_WAIT_S
        # Answer before the call's own deadline. Without one, grpc gives a huge remainder.
        end = time.monotonic() + min(asked_s, _MAX_WAIT_S, context.time_remaining() - 4 * _WAIT_POLL_S)
        pause_s = _WAIT_POLL_S
        while time.monotonic() < end and context.is_active() and self._core.jobs.is_unfinished(key):
            ended = self._core.workflow.ends_within(key, pause_s)
            pause_s = _RECORDING_S if ended else min(2 * pause_s, _WAIT_POLL_S)
            if self._core.closing.is_set():
                break
        return self._core.jobs.get(key)

    def CancelOperation(self, request: operations.CancelOperationRequest, context: Context) -> Empty:
        self._core.jobs.cancel(_key(OPERATIONS, request.name))
        return Empty()

    def DeleteOperation(self, request: operations.DeleteOperationRequest, context: Context) -> Empty:
        self._core.jobs.delete(_key(OPERATIONS, request.name))
        return Empty()
