"""`sartor synth`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor_cli.outputs import check_writable


def synth(
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, max=1_000_000, help="How many subjects.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="New, empty, or a set to go on with.")],
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Sets of different seeds share nobody.")] = 0,
    photos: Annotated[int, typer.Option(metavar="N", min=0, max=100, help="Of each subject, in other fabrics.")] = 1,
    motion: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="BVH clips to take poses from.")
    ] = None,
    drape: Annotated[bool, typer.Option(help="Without it, clothes are smooth and close-fitting.")] = True,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: one a core.")] = None,
) -> None:
    clips = sorted(motion.glob("*.[bB][vV][hH]")) if motion else []
    if motion and not clips:
        raise BadInputError("BAD_MOTION", f"There is no BVH file in {motion}.")
    os.environ["OMP_NUM_THREADS"] = "1"  # each worker has one core, and its sums then never depend on the machine's
    from sartor.synth.sets import MANIFEST, write_set

    check_writable(output / MANIFEST)
    names = write_set(output, count, seed, photos, clips, Settings().cache, workers or os.cpu_count() or 1, drape)
    console = Console(stderr=True)
    made = list(track(names, "Draping", count, console=console, transient=True, disable=not console.is_terminal))
    print(f"{output}: {len(made)} subjects")
