"""`sartor.v1.ReconstructionService`."""

import io
from collections.abc import Iterator
from contextlib import suppress

import grpc

from sartor.errors import UnavailableError
from sartor.formats.glb import write_glb
from sartor.observation import Observation
from sartor.outfit import Outfit
from sartor.rendering.pictures import contact_sheet
from sartor.rpc import transport
from sartor.rpc.guidance import RemoteGuide
from sartor.rpc.messages import options_from_message
from sartor.rpc.stage import Progress, Stage
from sartor.rpc.summaries import summary_of
from sartor.settings import Settings
from sartor.survey import Survey
from sartor.v1 import reconstruction_pb2_grpc
from sartor.v1.reconstruction_pb2 import ReconstructRequest, ReconstructResponse
from sartor.v1.types_pb2 import Person
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.evidence import Evidence, PhotoEvidence
from sartor_reconstruction.loading import reconstructor_of
from sartor_reconstruction.scan_evidence import ScanEvidence


class ReconstructionServicer(Stage, reconstruction_pb2_grpc.ReconstructionServiceServicer):
    grpc_names = ("sartor.v1.ReconstructionService",)

    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        super().__init__(settings, embedded=embedded)
        self._guidance = transport.open_service_channel(settings.guidance_address, settings)
        self._reconstructor = reconstructor_of(settings, RemoteGuide(self._guidance, settings))

    def close(self) -> None:
        super().close()
        self._guidance.close()

    def register(self, server: grpc.Server) -> None:
        reconstruction_pb2_grpc.add_ReconstructionServiceServicer_to_server(self, server)

    def Reconstruct(self, request: ReconstructRequest, context: grpc.ServicerContext) -> Iterator[ReconstructResponse]:
        def work(progress: Progress) -> dict[str, bytes]:
            evidence = self._evidence(request)
            outfit = self._reconstructor.reconstruct(
                evidence,
                Outfit.from_bytes(self.read(request.templates_blob)),
                options_from_message(request.options),
                progress,
                checkpoints=self._checkpoints(request.checkpoint_blob),
            )
            glb = write_glb(outfit)
            summary = summary_of(outfit, glb, people=_people(evidence, request.options.person))
            outputs = {request.glb_blob: glb, request.summary_blob: summary}
            if request.sheet_blob:
                png = io.BytesIO()
                contact_sheet(outfit).save(png, "PNG")
                outputs[request.sheet_blob] = png.getvalue()
            return outputs

        return (ReconstructResponse(progress=fraction) for fraction in self.run(work, context))

    def _checkpoints(self, blob: str) -> Checkpoints | None:
        def write(data: bytes) -> None:
            with suppress(UnavailableError):  # the next may get through
                self._blobs.write(blob, data)

        return Checkpoints(self.read(blob) if self._blobs.exists(blob) else None, write) if blob else None

    def _evidence(self, request: ReconstructRequest) -> Evidence:
        if request.survey_blob:
            return ScanEvidence(Survey.from_bytes(self.read(request.survey_blob)))
        return PhotoEvidence(Observation.from_bytes(self.read(request.observation_blob)))


def _people(evidence: Evidence, chosen: int) -> list[Person]:
    boxes = evidence.observation.people if isinstance(evidence, PhotoEvidence) else None
    return [
        Person(left=left, top=top, right=right, bottom=bottom, chosen=number == chosen)
        for number, (left, top, right, bottom) in enumerate([] if boxes is None else boxes.round().astype(int).tolist())
    ]
