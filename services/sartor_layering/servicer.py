"""`sartor.v1.LayeringService`."""

from collections.abc import Iterator

import grpc
import numpy as np

from sartor.categories import Category
from sartor.formats.scans import read_scan
from sartor.layered_scan import LayeredScan
from sartor.rpc.messages import category_to_message
from sartor.rpc.stage import Progress, Stage
from sartor.settings import Settings
from sartor.strategies import strategy_labels
from sartor.v1 import layering_pb2_grpc, types_pb2
from sartor.v1.layering_pb2 import LayerRequest, LayerResponse
from sartor_layering.layerer import Layerer


class LayeringServicer(Stage, layering_pb2_grpc.LayeringServiceServicer):
    grpc_names = ("sartor.v1.LayeringService",)

    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        super().__init__(settings, embedded=embedded)
        self._layerer = Layerer(settings)

    def load_models(self) -> object:
        return self._layerer.networks

    def register(self, server: grpc.Server) -> None:
        layering_pb2_grpc.add_LayeringServiceServicer_to_server(self, server)

    def Layer(self, request: LayerRequest, context: grpc.ServicerContext) -> Iterator[LayerResponse]:
        def work(progress: Progress) -> dict[str, bytes]:
            scan = read_scan(self.read(request.scan_blob))
            progress(0.3)
            reading = self._layerer.read(scan)
            progress(0.6)
            outputs = {request.survey_blob: reading.survey().to_bytes()} if request.survey_blob else {}
            if request.layered_blob:
                layered = reading.layered()
                ply = layered.to_ply(strategy_labels(layered, request.strategy) if request.strategy else None)
                outputs |= {request.layered_blob: ply, request.summary_blob: _summary(layered, ply).SerializeToString()}
            return outputs

        return (LayerResponse(progress=fraction) for fraction in self.run(work, context))


def _summary(scan: LayeredScan, ply: bytes) -> types_pb2.Scan:
    visible, hidden = (np.bincount(x.ravel(), minlength=len(Category)) for x in np.split(scan.layers, [1], 1))
    hidden[Category.BODY] = scan.body.sum() - visible[Category.BODY]
    layers = [
        types_pb2.ScanLayer(
            category=category_to_message(x), style=style, visible_point_count=visible[x], hidden_point_count=hidden[x]
        )
        for x, style in ({Category.BODY: ""} | scan.styles).items()
    ]
    return types_pb2.Scan(size_bytes=len(ply), point_count=len(scan.points), layers=layers)
