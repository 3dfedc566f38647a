"""`sartor.v1.FittingService`."""

from collections.abc import Iterator
from typing import Any

import grpc

from sartor.errors import BadInputError
from sartor.formats.bvh import read_bvh
from sartor.formats.glb import write_garment_glb, write_glb
from sartor.formats.glb_reader import animation_seconds, read_glb
from sartor.outfit import Outfit
from sartor.rpc.messages import category_from_message, category_to_message
from sartor.rpc.stage import Progress, Stage
from sartor.rpc.summaries import height_source_of, summary_of
from sartor.v1 import fitting_pb2 as api
from sartor.v1 import fitting_pb2_grpc, types_pb2
from sartor_fitting.animating import animated
from sartor_fitting.dressing import tried_on
from sartor_fitting.exports import obj_bundle, preview
from sartor_fitting.measuring import measured
from sartor_fitting.wardrobe import taken

USUAL_HEIGHT_PX = 768

Context = grpc.ServicerContext
Outputs = dict[str, bytes]


class FittingServicer(Stage, fitting_pb2_grpc.FittingServiceServicer):
    grpc_names = ("sartor.v1.FittingService",)
    threads = 4  # a try-on must not wait for an animation

    def register(self, server: grpc.Server) -> None:
        fitting_pb2_grpc.add_FittingServiceServicer_to_server(self, server)

    def Describe(self, request: api.DescribeRequest, context: Context) -> Iterator[api.DescribeResponse]:
        def work(progress: Progress) -> Outputs:
            glb = self.read(request.outfit_blob)
            return {request.summary_blob: summary_of(read_glb(glb), glb, animation_seconds(glb))}

        return (api.DescribeResponse(progress=fraction) for fraction in self.run(work, context))

    def Dress(self, request: api.DressRequest, context: Context) -> Iterator[api.DressResponse]:
        def work(progress: Progress) -> Outputs:
            batches = [taken(self._outfit(x.outfit), [*map(category_from_message, x.categories)]) for x in request.wear]
            outfit = tried_on(self._outfit(request.person_blob), batches, request.tuck)
            glb, fit = write_glb(outfit), _fit(outfit).SerializeToString()
            return {request.glb_blob: glb, request.summary_blob: summary_of(outfit, glb), request.fit_blob: fit}

        return (api.DressResponse(progress=fraction) for fraction in self.run(work, context))

    def Animate(self, request: api.AnimateRequest, context: Context) -> Iterator[api.AnimateResponse]:
        def work(progress: Progress) -> Outputs:
            outfit, clip = self._outfit(request.outfit_blob), read_bvh(self.read(request.motion_blob))
            if not 0 <= request.frame < len(clip.rotations):
                raise BadInputError("INVALID_OPTION", f"The clip's frames are 0 to {len(clip.rotations) - 1}.")
            animation = animated(outfit, clip, progress)
            still = request.HasField("frame") or not animation.seconds
            glb = write_glb(animation.still(outfit, request.frame)) if still else write_glb(outfit, animation)
            return {request.glb_blob: glb, request.summary_blob: summary_of(outfit, glb, animation_seconds(glb))}

        return (api.AnimateResponse(progress=fraction) for fraction in self.run(work, context))

    def Export(self, request: api.ExportRequest, context: Context) -> Iterator[api.ExportResponse]:
        def work(progress: Progress) -> Outputs:
            if request.format not in types_pb2.GarmentFormat.values():
                raise BadInputError("INVALID_OPTION", f"{request.format} is not a garment's format.")
            [piece] = taken(self._outfit(request.outfit_blob), [category_from_message(request.category)])
            if request.format == types_pb2.GARMENT_FORMAT_OBJ:
                return {request.file_blob: obj_bundle(piece.layer)}
            return {request.file_blob: write_garment_glb(piece.layer, piece.source.joints)}

        return (api.ExportResponse(progress=fraction) for fraction in self.run(work, context))

    def Render(self, request: api.RenderRequest, context: Context) -> Iterator[api.RenderResponse]:
        def work(progress: Progress) -> Outputs:
            outfit, asked = self._outfit(request.outfit_blob), request.options
            view = asked.yaw_degrees, asked.height_px or USUAL_HEIGHT_PX, asked.turntable_frames, asked.rest_pose
            return {request.file_blob: preview(outfit, *view, progress)}

        return (api.RenderResponse(progress=fraction) for fraction in self.run(work, context))

    def _outfit(self, blob: str) -> Outfit:
        return read_glb(self.read(blob))


def _fit(outfit: Outfit) -> types_pb2.Fit:
    def in_metres(lengths: dict[str, float]) -> dict[str, Any]:
        return {f"{name}_m": length for name, length in lengths.items()}

    found = measured(outfit)
    garments = [
        types_pb2.GarmentFit(category=category_to_message(k), **in_metres(x)) for k, x in found.garments.items()
    ]
    return types_pb2.Fit(height_source=height_source_of(outfit), garments=garments, **in_metres(found.body))
