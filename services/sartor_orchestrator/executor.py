"""This process as a DBOS executor, among others that share its SARTOR_HOME.

Each executor runs only its own queue, and holds a lock of the same name while it lives. `sartor serve` always has the
same name, so it resumes what it left. An embedded run's name is never used again, so nothing resumes its jobs.
"""

import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetWorkflowID
from filelock import FileLock, Timeout

from sartor.rpc.status import UnavailableError
from sartor.settings import Settings
from sartor_orchestrator.records import UNFINISHED, Order

_APPLICATION = "sartor"
_VERSION = "2"  # raise it when the workflow's steps or records change: only the same version resumes a job
_SERVER = "server"
_MAX_RESTARTS = 5
_QUEUE_POLL_S = 0.5

_only_in_process = threading.Lock()  # DBOS is a singleton


class Executor:
    def __init__(self, settings: Settings, stack: ExitStack, *, embedded: bool) -> None:
        """Opens the database, and leaves on `stack` how to close it."""
        self._settings = settings
        self._stack = stack
        self._name = f"run-{secrets.token_hex(8)}" if embedded else _SERVER
        self._folder = settings.home / "jobs"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _only_in_process.acquire(blocking=False):
            raise UnavailableError("ALREADY_RUNNING", "This process already runs Sartor's services. Share one client.")
        stack.callback(_only_in_process.release)
        try:
            stack.enter_context(self._lock(self._name))
        except Timeout:
            raise UnavailableError(
                "ALREADY_RUNNING", f"Another `sartor serve` runs the jobs in {settings.home}."
            ) from None

        url = sa.URL.create("sqlite", database=str(self._folder / "sartor.sqlite"))
        self._url = url.render_as_string()
        DBOS.migrate(self._url)
        self.engine = sa.create_engine(url, connect_args={"timeout": 30})
        stack.callback(self.engine.dispose)
        # Unlike the DBOS class, a client works before the launch and after the shutdown.
        self.client = DBOSClient(
            system_database_url=self._url, serializer=DBOSPortableJSONSerializer(), application_name=_APPLICATION
        )
        stack.callback(self.client.destroy)

    def launch(self, run: Callable[[Order], dict[str, Any]]) -> None:
        """Starts to run the queue's jobs."""
        if self._name != _SERVER:
            self._stack.callback(self._retire, self._name)
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": self._url,
                "application_version": _VERSION,
                "executor_id": self._name,
                "serializer": DBOSPortableJSONSerializer(),
                "notification_listener_polling_interval_sec": 0.1,  # a shutdown waits this out; nothing is polled
                "log_level": "ERROR",
            }
        )
        self._stack.callback(DBOS.destroy, destroy_registry=True)

        @DBOS.workflow(name="make_outfit", max_recovery_attempts=_MAX_RESTARTS)
        def workflow(order: dict[str, Any]) -> dict[str, Any]:
            return run(Order.model_validate(order))

        self._workflow = workflow
        self.client.register_queue(
            self._name, worker_concurrency=self._settings.concurrent_jobs, polling_interval_sec=_QUEUE_POLL_S
        )
        DBOS.listen_queues([self._name])
        DBOS.launch()

    def enqueue(self, order: Order) -> None:
        """Does nothing if a job has the order's key already."""
        with SetWorkflowID(order.key.path):
            DBOS.enqueue_workflow(self._name, self._workflow, order.model_dump(mode="json"))
        DBOS.wake_queue(self._name)

    def retire_dead_runs(self) -> None:
        """Cancels the jobs of embedded runs that were killed."""
        for queue in self.client.list_queues():
            if queue.name not in (_SERVER, self._name):
                with suppress(Timeout), self._lock(queue.name):
                    self._retire(queue.name)

    def _retire(self, name: str) -> None:
        unfinished = self.client.list_workflows(queue_name=name, status=UNFINISHED, load_input=False)
        self.client.cancel_workflows([job.workflow_id for job in unfinished])
        self.client.delete_queue(name)
        (self._folder / f"{name}.lock").unlink(missing_ok=True)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._folder / f"{name}.lock", blocking=False, thread_local=False)
