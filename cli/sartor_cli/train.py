"""`sartor train`."""

import hashlib
import logging
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sartor.errors import BadInputError
from sartor.options import Preset, ReconstructionOptions
from sartor.settings import Settings
from sartor_cli import terminal
from sartor_cli.outputs import Target, check_writable, write_whole

app = typer.Typer()

Count = Annotated[int | None, typer.Option(metavar="N", min=2, help="Default: as for the shipped weights.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seeds every random choice.")]
Start = Annotated[
    Path | None, typer.Option(metavar="WEIGHTS", exists=True, dir_okay=False, help="Weights to go on from.")
]
Synthetic = Annotated[Path, typer.Option(metavar="SET", help="A folder from `sartor synth`.")]


@app.command()
def parser(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A folder of photos/, labels/ and labels.json.")],
    synthetic: Synthetic,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="The safetensors file to write.")],
    start: Start = None,
    steps: Count = None,
    batch_size: Count = None,
    seed: Seed = 0,
) -> None:
    """Train the garment parser, with its heads for normals, body and cloth. Use it with SARTOR_PARSER_WEIGHTS."""
    check_writable(output)
    from sartor_perception.training.parser import train_parser

    _log_progress("sartor_perception")
    checkpoint, given = output.with_name(f"{output.name}.checkpoint"), _given(steps=steps, batch_size=batch_size)
    for weights in train_parser(data, synthetic, Settings(), start=start, seed=seed, **given):
        write_whole({checkpoint: weights})
    checkpoint.replace(output)
    print(output)


class LayeringNetwork(StrEnum):
    OURS = "ours"
    COMPASS = "compass"
    POINTNET2 = "pointnet2"
    DGCNN = "dgcnn"
    POINT_TRANSFORMER = "point-transformer"


@app.command()
def layering(
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA", help="Sets from `sartor synth`, or the paper's .npy files.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="The safetensors file to write.")],
    network: Annotated[LayeringNetwork, typer.Option(help="The last three are the paper's.")] = LayeringNetwork.OURS,
    minutes: Annotated[float, typer.Option(metavar="N", min=0.01, help="Of processor time, over all cores.")] = 25,
    steps: Annotated[int | None, typer.Option(metavar="N", min=1, help="In place of --minutes.")] = None,
    start: Start = None,
    work: Annotated[Path | None, typer.Option(metavar="DIR", help="For checkpoints. Default: OUT.work.")] = None,
    augment: Annotated[bool, typer.Option(help="Whether the paper's networks see turned and scaled scans.")] = True,
    batch_size: Count = None,
    seed: Seed = 0,
) -> None:
    """Train a network that layers scans. A run that was stopped goes on when the command is repeated."""
    check_writable(output)
    from sartor_layering.training.loop import Budget
    from sartor_layering.training.run import train_layering

    _log_progress("sartor_layering")
    work, budget = work or output.with_name(f"{output.name}.work"), Budget(minutes, steps)
    weights = train_layering(
        network, data, work, budget, Settings(), start=start, batch_size=batch_size, augment=augment, seed=seed
    )
    write_whole({output: weights})
    print(output)


def _diffusion_command(*, cloth: bool) -> Callable[..., None]:
    def command(
        photos: Annotated[Path, typer.Argument(metavar="PHOTOS", exists=True, file_okay=False, help="A folder.")],
        synthetic: Synthetic,
        output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="The new folder to write.")],
        full: Annotated[bool, typer.Option("--full", help="A ControlNet, by the paper's recipe.")] = False,
        work: Annotated[
            Path | None, typer.Option(metavar="DIR", help="For outfits, examples and checkpoints. Default: OUT.work.")
        ] = None,
        steps: Count = None,
        batch_size: Count = None,
        seed: Seed = 0,
        server: terminal.ServerOption = None,
    ) -> None:
        if output.exists():
            raise BadInputError("BAD_OUTPUT", f"{output} exists already. Name a new folder.")
        if not (people := sorted(synthetic.glob("truth/*.glb"))):
            raise BadInputError("BAD_DATA", f"{synthetic} is not a set from `sartor synth`.")
        check_writable(output / "config.json")
        from sartor.guidance.queries import Model
        from sartor_guidance.training.run import train_prior

        _log_progress("sartor_guidance")
        work, given = work or output.with_name(f"{output.name}.work"), _given(steps=steps, batch_size=batch_size)
        outfits = _reconstructed(photos, work / "outfits", server)
        train_prior(Model.of(cloth=cloth, full=full), outfits, people, work, output, Settings(), seed, **given)
        print(output)

    return command


app.command("cloth-diffusion", help="Train the prior of a garment, given its silhouette.")(
    _diffusion_command(cloth=True)
)
app.command("human-diffusion", help="Train the prior of a person, given a skeleton.")(_diffusion_command(cloth=False))


def _reconstructed(photos: Path, folder: Path, server: str | None) -> list[Path]:
    """Each photo's outfit, made unless an earlier run left it. A photo that is refused is left out."""
    files = [x for x in sorted(photos.iterdir()) if x.is_file() and not x.name.startswith(".")]
    outfits = {x: folder / f"{hashlib.sha256(x.read_bytes()).hexdigest()[:16]}.glb" for x in files}
    if missing := [photo for photo, glb in outfits.items() if not glb.exists()]:
        with terminal.connect(server) as client:
            for photo in missing:
                try:
                    outfit = client.reconstruct(photo, ReconstructionOptions(Preset.PREVIEW))
                except BadInputError as error:
                    terminal.complain(f"{photo} is left out: {error}")
                else:
                    Target(outfits[photo]).save(client, outfit)
                    client.delete_outfit(outfit.name)
    return [glb for glb in outfits.values() if glb.exists()]


def _given(**options: int | None) -> dict[str, int]:
    return {name: value for name, value in options.items() if value}


def _log_progress(package: str) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger(package).setLevel(logging.INFO)
