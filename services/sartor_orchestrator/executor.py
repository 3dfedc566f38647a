"""This process as a DBOS executor, among others that share its database.

Servers share one queue. On Postgres there can be many, each under a new name. In a SARTOR_HOME there is one, always of
the same name, so that it resumes what it left; and each embedded run has a queue of its own, whose name is never used
again, so that nothing resumes its jobs. There, each holds a lock of its name while it lives.
"""

import math
import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from filelock import FileLock, Timeout

from sartor.errors import UnavailableError
from sartor.settings import Settings
from sartor_orchestrator.chores import attempt, repeating
from sartor_orchestrator.database import Database
from sartor_orchestrator.records import MOST_PRIORITY, UNFINISHED, Order
from sartor_orchestrator.replicas import BEAT_S, Replicas

_APPLICATION = "sartor"
# Not the release's number: only replicas of the same version take a job, so it stays until the workflow's steps change.
_VERSION = "1"
_SERVER = "server"
_MAX_RESTARTS = 10
_QUEUE_POLL_S = 0.5

_only_in_process = threading.Lock()  # DBOS is a singleton


class Executor:
    def __init__(self, settings: Settings, stack: ExitStack, *, embedded: bool) -> None:
        """Opens the database, and leaves on `stack` how to close it."""
        self._settings, self._stack, self._embedded = settings, stack, embedded
        self.name = f"run-{secrets.token_hex(8)}" if embedded or settings.database_url else _SERVER
        self._queue = self.name if embedded else _SERVER
        if not _only_in_process.acquire(blocking=False):
            raise UnavailableError("ALREADY_RUNNING", "This process already runs Sartor's services. Share one client.")
        stack.callback(_only_in_process.release)
        self.database = database = Database(settings, stack)
        if not database.shared:
            try:
                stack.enter_context(self._lock(self.name))
            except Timeout:
                message = f"Another `sartor serve` runs the jobs in {settings.home}."
                raise UnavailableError("ALREADY_RUNNING", message) from None
        # Unlike the DBOS class, a client works before the launch and after the shutdown, and fails in an outage.
        self.client = DBOSClient(
            system_database_url=database.url,
            system_database_engine=database.engine if database.shared else None,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
        )
        stack.callback(self.client.destroy)

    def launch(self, run: Callable[[Order], dict[str, Any]]) -> None:
        """Starts to run the queue's jobs. Closing takes no more, and waits for those under way to halt."""
        settings, stack = self._settings, self._stack
        if self._embedded:
            stack.callback(self._retire, self.name)
        replicas = Replicas(self.database, self.name, self._queue) if self.database.shared else None
        if replicas:
            stack.callback(attempt, replicas.leave)
            stack.enter_context(repeating(replicas.beat, BEAT_S))
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": self.database.url,
                "application_version": _VERSION,
                "executor_id": self.name,
                "serializer": DBOSPortableJSONSerializer(),
                "notification_listener_polling_interval_sec": 0.1,  # a shutdown waits this out; nothing is polled
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )
        patience_s = 0 if self._embedded else math.ceil(settings.drain_s) + 2
        stack.callback(DBOS.destroy, destroy_registry=True, workflow_completion_timeout_sec=patience_s)

        @DBOS.workflow(name="make_outfit", max_recovery_attempts=_MAX_RESTARTS)
        def workflow(order: dict[str, Any]) -> dict[str, Any]:
            return run(Order.model_validate(order))

        self._workflow = workflow
        self.client.register_queue(
            self._queue,
            worker_concurrency=settings.concurrent_jobs,
            partition_concurrency=settings.tenant_max_running_jobs,
            polling_interval_sec=_QUEUE_POLL_S,
        )
        DBOS.listen_queues([self._queue])
        DBOS.launch()
        if replicas:
            stack.enter_context(repeating(replicas.take_over, BEAT_S))

    def enqueue(self, order: Order) -> None:
        """Does nothing if a job has the order's key already. Tenants take turns, and priority ranks one's own jobs."""
        rank = 1 + MOST_PRIORITY - order.task.priority  # DBOS runs the lowest first
        with SetWorkflowID(order.key.path), SetEnqueueOptions(priority=rank, queue_partition_key=order.key.tenant):
            DBOS.enqueue_workflow(self._queue, self._workflow, order.model_dump(mode="json"))
        DBOS.wake_queue(self._queue)

    def retire_dead_runs(self) -> None:
        """Cancels the jobs of embedded runs that were killed."""
        for queue in self.client.list_queues():
            if queue.name not in (_SERVER, self.name) and not self.database.shared:
                with suppress(Timeout), self._lock(queue.name):
                    self._retire(queue.name)

    def _retire(self, name: str) -> None:
        unfinished = self.client.list_workflows(queue_name=name, status=UNFINISHED, load_input=False)
        self.client.cancel_workflows([job.workflow_id for job in unfinished])
        self.client.delete_queue(name)
        Path(self._lock(name).lock_file).unlink(missing_ok=True)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._settings.home / "jobs" / f"{name}.lock", blocking=False, thread_local=False)
