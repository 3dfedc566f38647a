"""The commands that use a model directly, not through the API: `sample`, `train` and `models`."""

import io
import logging
from pathlib import Path
from typing import Annotated

import typer

from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor_cli.outputs import check_writable, write_whole

train_app = typer.Typer(no_args_is_help=True, help="Train one of the models that Sartor ships.")
models_app = typer.Typer(no_args_is_help=True, help="The models in SARTOR_CACHE.")


def sample(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.png", help="The picture to write.")],
) -> None:
    """Draw a dressed figure, to try `reconstruct` without a photo."""
    if output.suffix.lower() != ".png":
        raise BadInputError("BAD_OUTPUT", f"The picture is a PNG, but {output} is not named like one.")
    check_writable(output)
    from sartor.body.model import load_body
    from sartor.sample import sample_photo

    png = io.BytesIO()
    sample_photo(load_body(Settings().cache)).save(png, "PNG")
    write_whole({output: png.getvalue()})
    print(output)


Count = Annotated[int | None, typer.Option(metavar="N", min=2, help="Default: as for the shipped weights.")]


@train_app.command()
def parser(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A folder of photos/, labels/ and labels.json.")],
    synthetic: Annotated[Path, typer.Option(metavar="SET", help="A folder from `sartor synth`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="The safetensors file to write.")],
    start: Annotated[
        Path | None, typer.Option(metavar="WEIGHTS", exists=True, dir_okay=False, help="Weights to go on from.")
    ] = None,
    steps: Count = None,
    batch_size: Count = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seeds every random choice.")] = 0,
) -> None:
    """Train the garment parser, with its heads for normals, body and cloth. Use it with SARTOR_PARSER_WEIGHTS."""
    check_writable(output)
    from sartor_perception.training.parser import train_parser

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("sartor_perception").setLevel(logging.INFO)
    given = {name: value for name, value in (("steps", steps), ("batch_size", batch_size)) if value}
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    for weights in train_parser(data, synthetic, Settings(), start=start, seed=seed, **given):
        write_whole({checkpoint: weights})
    checkpoint.replace(output)
    print(output)


@models_app.command()
def pull() -> None:
    """Download and prepare every model, so that later runs need no network."""
    from sartor.body.model import load_body
    from sartor_perception import models

    settings = Settings()
    models.pull(settings)
    load_body(settings.cache, settings.smplh_model)
    print(f"The models are in {settings.cache}")
