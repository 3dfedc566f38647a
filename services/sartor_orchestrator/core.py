"""The orchestrator without gRPC's server side: its parts, started and stopped in order."""

import threading
from contextlib import ExitStack

from prometheus_client import REGISTRY

from sartor.blobs import Blobs
from sartor.errors import MisconfiguredError
from sartor.settings import Settings
from sartor.v1.orchestrator_pb2 import Motion, Photo
from sartor.v1.types_pb2 import Outfit, Scan
from sartor_orchestrator.backlog import Backlog
from sartor_orchestrator.chores import attempt, repeating
from sartor_orchestrator.endings import Endings
from sartor_orchestrator.errands import Errands
from sartor_orchestrator.executor import Executor
from sartor_orchestrator.jobs import Jobs
from sartor_orchestrator.shelves import FILE, GLB, OUTFITS, SCANS, SHEET, Shelf
from sartor_orchestrator.stages import Stages
from sartor_orchestrator.uploads import MOTIONS, PHOTOS, Uploads
from sartor_orchestrator.workflow import Workflow


class Orchestrator:
    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        if bool(settings.database_url) != bool(settings.blob_url):  # a sweep deletes blobs that have no job
            message = "Set both SARTOR_DATABASE_URL and SARTOR_BLOB_URL, or neither: they belong together."
            raise MisconfiguredError("INVALID_SETTINGS", message)
        self.closing, self._drain_s = threading.Event(), 0 if embedded else settings.drain_s
        with ExitStack() as stack:
            executor = Executor(settings, stack, embedded=embedded)
            blobs, stages, backlog = Blobs.open(settings), Stages(settings, stack), Backlog(executor.database, settings)
            self.photos = Uploads(blobs, settings, PHOTOS, Photo)
            self.motions = Uploads(blobs, settings, MOTIONS, Motion)
            self.outfits = Shelf(executor.database, blobs, OUTFITS, Outfit, (GLB, SHEET))
            self.scans = Shelf(executor.database, blobs, SCANS, Scan, (FILE,))
            self.jobs = Jobs(executor, backlog, blobs, self.outfits)
            self.endings = Endings(executor.database, self.closing)
            self.errands = Errands(settings, blobs, stages, self.outfits, self.scans)
            self.workflow = Workflow(settings, stages, blobs, self.jobs, self.outfits)
            if not embedded:
                REGISTRY.register(backlog)
                stack.callback(REGISTRY.unregister, backlog)

            attempt(self._sweep)
            stack.callback(attempt, self._sweep)  # runs once the executor has stopped, and an embedded one has retired
            executor.launch(self.workflow.run)
            stack.callback(self.workflow.close, wait=embedded)  # a server's executor does its own waiting
            stack.callback(self.drain)
            stack.enter_context(repeating(self._sweep, settings.sweep_interval_s))
            self._stack = stack.pop_all()

    def drain(self) -> None:
        """Running jobs finish the stage that they are in, if there is time, and are then left to another replica."""
        self.closing.set()
        self.workflow.halt_within(self._drain_s)

    def close(self) -> None:
        self._stack.close()

    def _sweep(self) -> None:
        self.photos.delete_expired()
        self.motions.delete_expired()
        self.errands.sweep()
        self.jobs.sweep()
