"""Work that is done while its caller waits, with no job to record it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from google.protobuf.message import Message

from sartor.blobs import Blobs
from sartor.errors import BadInputError, CancelledError, UnavailableError
from sartor.settings import Settings
from sartor.v1 import fitting_pb2 as fitting
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1 import types_pb2 as types
from sartor.v1.layering_pb2 import LayerRequest
from sartor_orchestrator.names import Key
from sartor_orchestrator.shelves import FILE, GLB, OUTFITS, SCANS, Shelf
from sartor_orchestrator.stages import Stages
from sartor_orchestrator.uploads import received

SCRATCH = "scratch"
PATIENCE_S = 5.0  # for a stage that cannot be reached
MOST_STRATEGY, MOST_OUTFITS = 5, 8


@dataclass(frozen=True)
class Caller:
    tenant: str
    is_waiting: Callable[[], bool]

    def key(self, collection: str, name: str) -> Key:
        return Key.of_name(self.tenant, collection, name)

    def check(self) -> None:
        if not self.is_waiting():
            raise CancelledError("CANCELLED", "The caller has left.")


@dataclass(frozen=True)
class Errands:
    settings: Settings
    blobs: Blobs
    stages: Stages
    outfits: Shelf[types.Outfit]
    scans: Shelf[types.Scan]

    def upload_scan(self, caller: Caller, chunks: Iterable[bytes]) -> types.Scan:
        with self._scratch(caller, 1) as (key, [file]):
            self.blobs.write(file, data := received(chunks, self.settings, "max_mesh_bytes"))
            return self.scans.store(key, types.Scan(size_bytes=len(data)), {FILE: file})

    def segment_scan(self, caller: Caller, request: api.SegmentScanRequest) -> types.Scan:
        if not 0 <= request.strategy <= MOST_STRATEGY:
            raise BadInputError("INVALID_OPTION", f"The strategy must be from 1 to {MOST_STRATEGY}, or 0 for none.")
        scan = self.scans.blob(caller.key(SCANS, request.name))
        with self._scratch(caller, 2) as (key, [ply, summary]):
            layer = LayerRequest(scan_blob=scan, layered_blob=ply, summary_blob=summary, strategy=request.strategy)
            self._call(caller, "layering", layer)
            return self.scans.store(key, types.Scan.FromString(self.blobs.read(summary)), {FILE: ply})

    def upload_outfit(self, caller: Caller, chunks: Iterable[bytes]) -> types.Outfit:
        with self._scratch(caller, 2) as (key, [glb, summary]):
            self.blobs.write(glb, received(chunks, self.settings, "max_mesh_bytes"))
            self._call(caller, "fitting", fitting.DescribeRequest(outfit_blob=glb, summary_blob=summary))
            return self._stored(key, summary, glb)

    def try_on(self, caller: Caller, request: api.TryOnRequest) -> api.TryOnResponse:
        if not 1 <= len(request.wear) <= MOST_OUTFITS:
            raise BadInputError("INVALID_OPTION", f"A try-on takes garments from 1 to {MOST_OUTFITS} outfits.")
        person = self._outfit(caller, request.person)
        wear = [types.Wear(outfit=self._outfit(caller, x.outfit), categories=x.categories) for x in request.wear]
        with self._scratch(caller, 3) as (key, [glb, summary, fit]):
            dress = fitting.DressRequest(
                person_blob=person, wear=wear, tuck=request.tuck, glb_blob=glb, summary_blob=summary, fit_blob=fit
            )
            self._call(caller, "fitting", dress)
            measured = types.Fit.FromString(self.blobs.read(fit))
            return api.TryOnResponse(outfit=self._stored(key, summary, glb), fit=measured)

    def export_garment(self, caller: Caller, request: api.ExportGarmentRequest) -> bytes:
        outfit = self._outfit(caller, request.name)
        return self._file(
            caller, fitting.ExportRequest(outfit_blob=outfit, category=request.category, format=request.format)
        )

    def render_outfit(self, caller: Caller, request: api.RenderOutfitRequest) -> bytes:
        outfit = self._outfit(caller, request.name)
        return self._file(caller, fitting.RenderRequest(outfit_blob=outfit, options=request.options))

    def sweep(self) -> None:
        """Clears up after processes that were killed, and after stages that wrote for a caller who had left."""
        for blob in self.blobs.older(SCRATCH, timedelta(seconds=2 * self.settings.stage_timeout_s)):
            self._discard_unlisted(Key.of_path(blob.removeprefix(f"{SCRATCH}/").rpartition(".")[0]))
            self.blobs.delete(blob)

    def _discard_unlisted(self, key: Key) -> None:
        """A result's files are stored before its row."""
        for shelf in (self.outfits, self.scans):
            if not shelf.has(key):
                shelf.discard(key)

    def _file(self, caller: Caller, request: fitting.ExportRequest | fitting.RenderRequest) -> bytes:
        with self._scratch(caller, 1) as (_, [request.file_blob]):
            self._call(caller, "fitting", request)
            return self.blobs.read(request.file_blob)

    def _outfit(self, caller: Caller, name: str) -> str:
        return self.outfits.blob(caller.key(OUTFITS, name))

    def _stored(self, key: Key, summary: str, glb: str) -> types.Outfit:
        return self.outfits.store(key, types.Outfit.FromString(self.blobs.read(summary)), {GLB: glb})

    def _call(self, caller: Caller, stage: str, request: Message) -> None:
        self.stages.call(stage, request, caller.check, patience_s=min(PATIENCE_S, self.settings.stage_patience_s))
        caller.check()  # nobody would know the result's name

    @contextmanager
    def _scratch(self, caller: Caller, count: int) -> Iterator[tuple[Key, Sequence[str]]]:
        """A key for the result, and blobs that last as long as the block."""
        key = Key.new(caller.tenant)
        blobs = [f"{SCRATCH}/{key.path}.{number}" for number in range(count)]
        try:
            yield key, blobs
        except BaseException:
            self._discard_unlisted(key)  # if this fails too, the blobs stay for a sweep to find
            self.blobs.delete(*blobs)
            raise
        with suppress(UnavailableError):
            self.blobs.delete(*blobs)
