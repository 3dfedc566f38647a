"""The orchestrator without gRPC's server side: its parts, started and stopped in order."""

import logging
import threading
from contextlib import ExitStack

from sartor.blobs import Blobs
from sartor.settings import Settings
from sartor.v1.orchestrator_pb2 import Motion, Photo
from sartor.v1.types_pb2 import Outfit, Scan
from sartor_orchestrator.errands import Errands
from sartor_orchestrator.executor import Executor
from sartor_orchestrator.jobs import Jobs
from sartor_orchestrator.shelves import FILE, GLB, OUTFITS, SCANS, SHEET, Shelf
from sartor_orchestrator.stages import Stages
from sartor_orchestrator.uploads import MOTIONS, PHOTOS, Uploads
from sartor_orchestrator.workflow import Workflow

_SWEEP_INTERVAL_S = 60.0

logger = logging.getLogger(__name__)


class Orchestrator:
    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        with ExitStack() as stack:
            executor = Executor(settings, stack, embedded=embedded)
            blobs = Blobs.open(settings)
            stages = Stages(settings, stack)
            self.photos = Uploads(blobs, settings, PHOTOS, Photo)
            self.motions = Uploads(blobs, settings, MOTIONS, Motion)
            self.outfits = Shelf(executor.engine, blobs, OUTFITS, Outfit, (GLB, SHEET))
            self.scans = Shelf(executor.engine, blobs, SCANS, Scan, (FILE,))
            self.jobs = Jobs(executor, blobs, self.outfits)
            self.errands = Errands(settings, blobs, stages, self.outfits, self.scans)
            workflow = Workflow(settings, stages, blobs, self.jobs, self.outfits)

            self._sweep()
            stack.callback(self._sweep)  # runs once the executor has stopped, and an embedded one has retired
            executor.launch(workflow.run)
            stack.callback(workflow.stop)

            closing = threading.Event()
            sweeper = threading.Thread(target=self._sweep_until, args=(closing,), name="sweeper", daemon=True)
            sweeper.start()
            stack.callback(sweeper.join)
            stack.callback(closing.set)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def _sweep(self) -> None:
        try:
            self.photos.delete_expired()
            self.motions.delete_expired()
            self.errands.sweep()
            self.jobs.sweep()
        except Exception:
            logger.exception("Clearing up failed, and will be tried again")

    def _sweep_until(self, closing: threading.Event) -> None:
        while not closing.wait(_SWEEP_INTERVAL_S):
            self._sweep()
