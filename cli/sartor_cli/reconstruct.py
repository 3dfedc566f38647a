"""`sartor reconstruct`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sartor.categories import Category
from sartor.client import Client
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor.rpc.messages import MAX_HEIGHT_M, MAX_INT32, MIN_HEIGHT_M
from sartor_cli import terminal
from sartor_cli.batch import Done, run_batch
from sartor_cli.outputs import Target, plan_targets
from sartor_cli.waiting import run_job

Wearable = StrEnum("Wearable", [category.label for category in Category if category != Category.BODY])  # type: ignore[misc]


def reconstruct(
    inputs: Annotated[list[Path], typer.Argument(metavar="PHOTO_OR_SCAN", readable=False, help="Of clothed people.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="A GLB file for one input, or a folder of NAME.glb.")
    ],
    preset: Annotated[Preset, typer.Option(help="The trade between time and quality.")] = Preset.STANDARD,
    geometry: Annotated[
        Geometry | None, typer.Option(help="The kind of surface for every layer. Else the preset chooses.")
    ] = None,
    height: Annotated[
        float | None,
        typer.Option(
            metavar="CM",
            min=100 * MIN_HEIGHT_M,
            max=100 * MAX_HEIGHT_M,
            help="The person's height. Else measured or guessed.",
        ),
    ] = None,
    only: Annotated[list[Wearable] | None, typer.Option(help="Keep just this beside the body. Repeatable.")] = None,
    person: Annotated[int, typer.Option(metavar="N", min=0, max=MAX_INT32, help="0 is the most prominent.")] = 0,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=MAX_INT32, help="Seeds every random choice.")] = 0,
    sheet: Annotated[bool, typer.Option("--sheet", help="Also write NAME.sheet.png: several sides.")] = False,
    server: terminal.ServerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    options = ReconstructionOptions(
        preset=preset,
        height_m=None if height is None else height / 100,
        only=tuple(Category[wearable.upper()] for wearable in only or ()),
        person=person,
        seed=seed,
        geometry=geometry,
    )

    def work(client: Client, path: Path, target: Target, label: str) -> Done:
        return run_job(
            client, partial(client.submit, path, options, sheet=sheet), target, label, keep_outfit=bool(server)
        )

    targets = plan_targets([path.stem for path in inputs], output, sheet=sheet, inputs=inputs)
    run_batch(inputs, targets, work, server, as_json)
