"""`sartor.v1.TemplatesService`."""

from collections.abc import Iterator
from functools import cached_property

import grpc

from sartor.body.loading import load_body
from sartor.body.model import BodyModel
from sartor.devices import chosen_device
from sartor.observation import Observation
from sartor.rpc.messages import options_from_message
from sartor.rpc.stage import Progress, Stage
from sartor.survey import Survey
from sartor.v1 import templates_pb2_grpc
from sartor.v1.templates_pb2 import FitTemplatesRequest, FitTemplatesResponse
from sartor_templates.fitting import fit_templates
from sartor_templates.scan_fitting import fit_scan_templates


class TemplatesServicer(Stage, templates_pb2_grpc.TemplatesServiceServicer):
    grpc_names = ("sartor.v1.TemplatesService",)

    @cached_property
    def _body(self) -> BodyModel:
        return load_body(self.settings.cache, self.settings.smplh_model)

    def load_models(self) -> BodyModel:
        return self._body

    def register(self, server: grpc.Server) -> None:
        templates_pb2_grpc.add_TemplatesServiceServicer_to_server(self, server)

    def FitTemplates(
        self, request: FitTemplatesRequest, context: grpc.ServicerContext
    ) -> Iterator[FitTemplatesResponse]:
        def work(progress: Progress) -> dict[str, bytes]:
            options = options_from_message(request.options)
            if request.survey_blob:
                templates = fit_scan_templates(self._body, Survey.from_bytes(self.read(request.survey_blob)), options)
            else:
                observation = Observation.from_bytes(self.read(request.observation_blob))
                templates = fit_templates(self._body, observation, options, chosen_device(self.settings), progress)
            return {request.templates_blob: templates.to_bytes()}

        return (FitTemplatesResponse(progress=fraction) for fraction in self.run(work, context))
