"""Waits for a job behind a progress bar, and writes its outfit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from sartor.client import Client
from sartor.errors import SartorError
from sartor.job import Job
from sartor_cli import terminal
from sartor_cli.batch import Done
from sartor_cli.outputs import Target


def run_job(client: Client, submit: Callable[[], Job], target: Target, label: str, *, keep_outfit: bool) -> Done:
    with _progress_bar() as bar:
        task = bar.add_task(label, stage="uploading")

        def show(job: Job) -> None:
            bar.update(task, completed=job.metadata.progress_percent, stage=job.stage or job.state)

        job = submit()
        with _cancelled_if_interrupted(client, job):
            job = client.wait(job.name, show)
    outfit = job.result()
    target.save(client, outfit)
    if not keep_outfit:  # it shows the person, and the user has their copy
        client.delete_outfit(outfit.name)
    record = {"job": job.name, "outfit": terminal.as_dict(outfit), "stage_seconds": job.stage_seconds}
    return Done(terminal.describe(outfit), record)


@contextmanager
def _cancelled_if_interrupted(client: Client, job: Job) -> Iterator[None]:
    try:
        yield
    except SartorError:
        raise
    except BaseException:
        with suppress(SartorError):
            client.cancel_job(job.name)
        raise


def _progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[stage]}"),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
