"""Stages that run no model, for tests of what lies around them. With PLUGINS on the path, they replace the real ones.

A "photo" is a word that says what should happen:

    nobody   perception refuses it            crash   templates raises an ordinary exception
    nomodel  perception lacks a model         hold    reconstruction waits at half way for Journal.release
    poison   templates dies of it             slow…   takes each stage a second
    late     reconstruction writes its output just after the job has been cancelled

The "GLB" is the photo followed by the options. Each stage notes what it does in a journal.
"""

import os
import time
from pathlib import Path

from sartor.errors import BadInputError, CancelledError, MissingModelError
from sartor.rpc.messages import options_from_message
from sartor.rpc.stage import Stage
from sartor.v1 import (
    perception_pb2,
    perception_pb2_grpc,
    reconstruction_pb2,
    reconstruction_pb2_grpc,
    templates_pb2,
    templates_pb2_grpc,
    types_pb2,
)

PLUGINS = Path(__file__).parent / "plugins"


class Journal:
    """In files, so that it works between processes."""

    def __init__(self, home):
        self._entries = home.with_name("journal")
        self._gate = home.with_name("released")

    def note(self, entry):
        with self._entries.open("a") as file:
            print(entry, file=file)

    @property
    def entries(self):
        return self._entries.read_text().split() if self._entries.exists() else []

    def release(self):
        self._gate.touch()

    @property
    def released(self):
        return self._gate.exists()


class StandIn(Stage):
    @property
    def journal(self):
        return Journal(self.settings.home)


class Perception(StandIn):
    grpc_names = ("sartor.v1.PerceptionService",)

    def register(self, server):
        perception_pb2_grpc.add_PerceptionServiceServicer_to_server(self, server)

    def Perceive(self, request, context):
        def work(progress):
            self.journal.note("perception")
            photo = self.read(request.photo_blob)
            time.sleep(photo.startswith(b"slow"))
            if photo == b"nobody":
                raise BadInputError("NO_PERSON", "nobody was found")
            if photo == b"nomodel":
                raise MissingModelError("MODEL_MISSING", "pull the models")
            return {request.observation_blob: photo}

        return (perception_pb2.PerceiveResponse(progress=fraction) for fraction in self.run(work, context))


class Templates(StandIn):
    grpc_names = ("sartor.v1.TemplatesService",)

    def register(self, server):
        templates_pb2_grpc.add_TemplatesServiceServicer_to_server(self, server)

    def FitTemplates(self, request, context):
        def work(progress):
            self.journal.note("templates")
            observation = self.read(request.observation_blob)
            time.sleep(observation.startswith(b"slow"))
            if observation == b"poison":
                time.sleep(0.2)
                os._exit(1)
            if observation == b"crash":
                raise IndexError("an internal detail")
            return {request.templates_blob: observation}

        return (templates_pb2.FitTemplatesResponse(progress=fraction) for fraction in self.run(work, context))


class Reconstruction(StandIn):
    grpc_names = ("sartor.v1.ReconstructionService",)

    def register(self, server):
        reconstruction_pb2_grpc.add_ReconstructionServiceServicer_to_server(self, server)

    def Reconstruct(self, request, context):
        def work(progress):
            templates = self.read(request.templates_blob)
            self.journal.note("reconstruction")
            time.sleep(templates.startswith(b"slow"))
            print("a library's banner")
            try:
                while templates.startswith((b"hold", b"late")) and not self.journal.released:
                    progress(0.5)
                    time.sleep(0.02)
            except CancelledError:
                if templates == b"late":
                    time.sleep(0.2)
                    self._blobs.write(request.glb_blob, templates)
                self.journal.note("stopped")
                raise
            glb = templates + repr(options_from_message(request.options)).encode()
            layers = [
                types_pb2.Layer(category=types_pb2.CATEGORY_BODY, style="body"),
                types_pb2.Layer(category=types_pb2.CATEGORY_TOP, style="t-shirt"),
            ]
            summary = types_pb2.Outfit(height_m=1.7, layers=layers, size_bytes=len(glb))
            outputs = {request.glb_blob: glb, request.summary_blob: summary.SerializeToString()}
            return outputs | ({request.sheet_blob: b"sheet"} if request.sheet_blob else {})

        return (reconstruction_pb2.ReconstructResponse(progress=fraction) for fraction in self.run(work, context))


class Idle(StandIn):
    """For the services that no stand-in job calls."""

    grpc_names = ()

    def register(self, server):
        pass
