"""`sartor.v1.OrchestratorService` and `google.longrunning.Operations`."""

import io
import time
from collections.abc import Iterator

import grpc
from google.longrunning import operations_pb2_grpc
from google.longrunning import operations_proto_pb2 as operations
from google.protobuf.empty_pb2 import Empty

from sartor.errors import BadInputError, MissingModelError
from sartor.options import Preset
from sartor.rpc import transport
from sartor.rpc.messages import options_from_message
from sartor.rpc.service import Service
from sartor.settings import NO_CLOTH_DIFFUSION, Settings
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1 import orchestrator_pb2_grpc
from sartor.v1.types_pb2 import Outfit
from sartor_orchestrator.core import Orchestrator
from sartor_orchestrator.names import Key
from sartor_orchestrator.outfits import OUTFITS
from sartor_orchestrator.photos import PHOTOS
from sartor_orchestrator.records import OPERATIONS

_MAX_WAIT_S = 30.0
_WAIT_POLL_S = 0.2

Context = grpc.ServicerContext


def tenant_of(context: Context) -> str:
    """Callers are not authenticated, so they are all one tenant."""
    return "default"


def _key(context: Context, collection: str, name: str) -> Key:
    return Key.of_name(tenant_of(context), collection, name)


class OrchestratorServicer(Service, orchestrator_pb2_grpc.OrchestratorServiceServicer):
    grpc_names = ("sartor.v1.OrchestratorService", "google.longrunning.Operations")

    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        self._settings = settings
        self._core = Orchestrator(settings, embedded=embedded)

    def register(self, server: grpc.Server) -> None:
        orchestrator_pb2_grpc.add_OrchestratorServiceServicer_to_server(self, server)
        operations_pb2_grpc.add_OperationsServicer_to_server(self, server)

    def close(self) -> None:
        self._core.close()

    def UploadPhoto(self, request_iterator: Iterator[api.UploadPhotoRequest], context: Context) -> api.Photo:
        return self._core.photos.upload(tenant_of(context), (request.chunk for request in request_iterator))

    def DeletePhoto(self, request: api.DeletePhotoRequest, context: Context) -> Empty:
        self._core.photos.delete(_key(context, PHOTOS, request.name))
        return Empty()

    def ReconstructOutfit(self, request: api.ReconstructOutfitRequest, context: Context) -> operations.Operation:
        photo, options = _key(context, PHOTOS, request.photo), options_from_message(request.options)
        if options.preset is Preset.PAPER and not self._settings.cloth_diffusion:
            raise MissingModelError("MODEL_MISSING", NO_CLOTH_DIFFUSION)
        return self._core.jobs.submit(photo, options, request.render_sheet, request.request_id)

    def GetOutfit(self, request: api.GetOutfitRequest, context: Context) -> Outfit:
        return self._core.outfits.get(_key(context, OUTFITS, request.name))

    def ListOutfits(self, request: api.ListOutfitsRequest, context: Context) -> api.ListOutfitsResponse:
        outfits, token = self._core.outfits.page(tenant_of(context), request.page_size, request.page_token)
        return api.ListOutfitsResponse(outfits=outfits, next_page_token=token)

    def DownloadOutfit(
        self, request: api.DownloadOutfitRequest, context: Context
    ) -> Iterator[api.DownloadOutfitResponse]:
        data = self._core.outfits.read(_key(context, OUTFITS, request.name), request.file)
        return (api.DownloadOutfitResponse(chunk=chunk) for chunk in transport.chunks(io.BytesIO(data)))

    def DeleteOutfit(self, request: api.DeleteOutfitRequest, context: Context) -> Empty:
        self._core.outfits.delete(_key(context, OUTFITS, request.name))
        return Empty()

    def GetOperation(self, request: operations.GetOperationRequest, context: Context) -> operations.Operation:
        return self._core.jobs.get(_key(context, OPERATIONS, request.name))

    def ListOperations(
        self, request: operations.ListOperationsRequest, context: Context
    ) -> operations.ListOperationsResponse:
        if request.name not in ("", OPERATIONS):
            raise BadInputError("INVALID_NAME", f"Operations have no parent: leave the name empty, or `{OPERATIONS}`.")
        if request.filter:
            raise BadInputError("INVALID_FILTER", "Operations cannot be filtered.")
        jobs, token = self._core.jobs.page(tenant_of(context), request.page_size, request.page_token)
        return operations.ListOperationsResponse(operations=jobs, next_page_token=token)

    def WaitOperation(self, request: operations.WaitOperationRequest, context: Context) -> operations.Operation:
        key = _key(context, OPERATIONS, request.name)
        asked_s = request.timeout.ToMilliseconds() / 1000 if request.HasField("timeout") else _MAX_WAIT_S
        # Answer before the call's own deadline. Without one, grpc gives a huge remainder.
        end = time.monotonic() + min(asked_s, _MAX_WAIT_S, context.time_remaining() - 2 * _WAIT_POLL_S)
        while time.monotonic() < end and context.is_active() and self._core.jobs.is_unfinished(key):
            time.sleep(_WAIT_POLL_S)
        return self._core.jobs.get(key)

    def CancelOperation(self, request: operations.CancelOperationRequest, context: Context) -> Empty:
        self._core.jobs.cancel(_key(context, OPERATIONS, request.name))
        return Empty()

    def DeleteOperation(self, request: operations.DeleteOperationRequest, context: Context) -> Empty:
        self._core.jobs.delete(_key(context, OPERATIONS, request.name))
        return Empty()
