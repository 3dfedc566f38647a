"""`sartor jobs`."""

import json
from contextlib import AbstractContextManager
from datetime import UTC
from itertools import islice
from typing import Annotated

import typer

from sartor.client import Client
from sartor.job import Job
from sartor.rpc.service import ORCHESTRATOR
from sartor_cli import terminal
from sartor_cli.outputs import plan_targets
from sartor_cli.terminal import JsonOption, ServerOption

app = typer.Typer()

JobArgument = Annotated[
    str,
    typer.Argument(
        metavar="JOB",
        help="A job's id, with or without `operations/`.",
        parser=lambda text: f"operations/{_id(text)}",
    ),
]


@app.command("list")
def list_jobs(
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="How many to show; 0 for all.")] = 50,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List jobs, newest first."""
    with _connect(server) as client:
        for job in islice(client.list_jobs(), limit or None):
            _show(job, as_json)


@app.command()
def watch(
    after: Annotated[str, typer.Option(metavar="TOKEN", help="A `resume_token` that --json printed.")] = "",
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show every job that has ended, and then each as it ends, until stopped."""
    with _connect(server) as client:
        next(client.list_jobs(), None)  # fails now if there is no server, which watching would wait for
        for job, token in client.watch_jobs(after):
            _show(job, as_json, resume_token=token)


@app.command()
def url(job: JobArgument, server: ServerOption = None, as_json: JsonOption = False) -> None:
    """Print a URL from which a browser can fetch a job's outfit for 15 minutes."""
    with _connect(server) as client:
        signed = client.signed_url(client.get_job(job).result().name)
    print(json.dumps({"job": job, "url": signed}) if as_json else signed)


@app.command()
def get(job: JobArgument, server: ServerOption = None, as_json: JsonOption = False) -> None:
    """Show where a job stands."""
    with _connect(server) as client:
        _show(client.get_job(job), as_json)


@app.command()
def cancel(job: JobArgument, server: ServerOption = None, as_json: JsonOption = False) -> None:
    """Stop a job. One that is done stays as it is."""
    with _connect(server) as client:
        client.cancel_job(job)
        _show(client.get_job(job), as_json)


@app.command()
def download(
    job: JobArgument,
    output: Annotated[str, typer.Option("-o", "--output", metavar="OUT", help="A GLB file, or a folder.")],
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a job's outfit, and its sheet if it has one."""
    with _connect(server) as client:
        outfit = client.get_job(job).result()
        [target] = plan_targets([_id(job)], output, sheet=outfit.has_sheet)
        target.save(client, outfit)
    if as_json:
        terminal.print_json({"job": job, **target.as_dict()})
    else:
        print(f"{target}: {terminal.describe(outfit)}")


@app.command()
def delete(job: JobArgument, server: ServerOption = None, as_json: JsonOption = False) -> None:
    """Stop a job and delete it with all that it made."""
    with _connect(server) as client:
        client.delete_job(job)
    if as_json:
        terminal.print_json({"deleted": job})
    else:
        print(f"Deleted {job}")


def _connect(server: str | None) -> AbstractContextManager[Client]:
    return terminal.connect(server, [ORCHESTRATOR])  # no stage, so no torch


def _id(job: str) -> str:
    return job.removeprefix("operations/")


def _show(job: Job, as_json: bool, **more: str) -> None:
    if as_json:
        terminal.print_json(terminal.as_dict(job.operation) | more)
        return
    metadata = job.metadata
    created = metadata.create_time.ToDatetime(UTC).astimezone()
    if job.done:
        detail = str(job.error or terminal.describe(job.result()))
    else:
        detail = f"{metadata.progress_percent}% {job.stage or ''}"
    print(f"{_id(job.name)}  {created:%Y-%m-%d %H:%M:%S}  {job.state:9}  {detail}", flush=True)
