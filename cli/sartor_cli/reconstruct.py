"""`sartor reconstruct`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from sartor.categories import Category
from sartor.client import Client, Job, open_input
from sartor.errors import MissingModelError, SartorError
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor.rpc.messages import MAX_HEIGHT_M, MAX_INT32, MIN_HEIGHT_M
from sartor.rpc.status import UnavailableError
from sartor_cli import terminal
from sartor_cli.outputs import Target, plan_targets

Wearable = StrEnum("Wearable", [category.label for category in Category if category != Category.BODY])  # type: ignore[misc]


def reconstruct(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO", readable=False, help="Photos of clothed people.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="A GLB file for one photo, or a folder of NAME.glb.")
    ],
    preset: Annotated[Preset, typer.Option(help="The trade between time and quality.")] = Preset.STANDARD,
    geometry: Annotated[
        Geometry | None, typer.Option(help="The kind of surface for every layer. Else the preset chooses.")
    ] = None,
    height: Annotated[
        float | None,
        typer.Option(
            metavar="CM", min=100 * MIN_HEIGHT_M, max=100 * MAX_HEIGHT_M, help="The person's height. Else guessed."
        ),
    ] = None,
    only: Annotated[list[Wearable] | None, typer.Option(help="Keep just this beside the body. Repeatable.")] = None,
    person: Annotated[int, typer.Option(metavar="N", min=0, max=MAX_INT32, help="0 is the most prominent.")] = 0,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=MAX_INT32, help="Seeds every random choice.")] = 0,
    sheet: Annotated[bool, typer.Option("--sheet", help="Also write NAME.sheet.png: several sides.")] = False,
    server: terminal.ServerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Turn each photo into a GLB of the person's body and separate garments."""
    options = ReconstructionOptions(
        preset=preset,
        height_m=None if height is None else height / 100,
        only=tuple(Category[wearable.upper()] for wearable in only or ()),
        person=person,
        seed=seed,
        geometry=geometry,
    )
    targets = plan_targets([photo.stem for photo in photos], output, sheet=sheet, inputs=photos)
    report = _Report(sys.stdout, as_json)

    readable = []
    for photo, target in zip(photos, targets, strict=True):  # now, so that a mistyped name is told at once
        try:
            open_input(photo).close()
            readable.append((photo, target))
        except SartorError as error:
            report.failure(photo, error)

    if readable:
        # Libraries print banners, which must not mix with the results.
        with redirect_stdout(sys.stderr), terminal.connect(server) as client:
            for number, (photo, target) in enumerate(readable, 1):
                label = photo.name if len(readable) == 1 else f"{number}/{len(readable)} {photo.name}"
                start = time.monotonic()
                try:
                    job = _run(client, photo, options, target, label, keep_outfit=bool(server))
                except SartorError as error:
                    report.failure(photo, error)
                    if isinstance(error, MissingModelError | UnavailableError):  # the rest would fail alike
                        break
                else:
                    report.success(photo, target, job, time.monotonic() - start)
    raise typer.Exit(min(report.exit_statuses, default=0))  # a failure of ours outranks a bad input


def _run(
    client: Client, photo: Path, options: ReconstructionOptions, target: Target, label: str, *, keep_outfit: bool
) -> Job:
    with _progress_bar() as bar:
        task = bar.add_task(label, stage="uploading")

        def show(job: Job) -> None:
            bar.update(task, completed=job.metadata.progress_percent, stage=job.stage or job.state)

        job = client.submit(photo, options, sheet=target.sheet is not None)
        with _cancelled_if_interrupted(client, job):
            job = client.wait(job.name, show)
    outfit = job.result()
    target.save(client, outfit)
    if not keep_outfit:  # it shows the person, and the user has their copy
        client.delete_outfit(outfit.name)
    return job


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


@dataclass
class _Report:
    stdout: TextIO
    as_json: bool
    exit_statuses: set[int] = field(default_factory=set)

    def success(self, photo: Path, target: Target, job: Job, seconds: float) -> None:
        if self.as_json:
            record = {
                "input": str(photo),
                **target.as_dict(),
                "job": job.name,
                "outfit": terminal.as_dict(job.result()),
                "seconds": round(seconds, 2),
                "stage_seconds": job.stage_seconds,
            }
            terminal.print_json(record, self.stdout)
        else:
            print(f"{target}: {terminal.describe(job.result())}; {seconds:.0f} s", file=self.stdout, flush=True)

    def failure(self, photo: Path, error: SartorError) -> None:
        self.exit_statuses.add(terminal.exit_status(error))
        terminal.complain(f"{photo}: {error}")
        if self.as_json:
            record = {"input": str(photo), "error": {"reason": error.reason, "message": error.message}}
            terminal.print_json(record, self.stdout)
