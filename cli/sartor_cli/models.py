"""The commands that use a model directly, not through the API: `sample`, `train` and `models`."""

import io
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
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


Output = Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="The safetensors file to write.")]
Steps = Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: as for the shipped weights.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seeds every random choice.")]


@train_app.command()
def parser(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A folder of photos/, labels/ and labels.json.")],
    output: Output,
    synthetic: Annotated[Path | None, typer.Option(metavar="SET", help="Also learn from a `sartor synth` set.")] = None,
    steps: Steps = None,
    batch_size: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train the garment parser. Use the result with SARTOR_PARSER_WEIGHTS."""
    check_writable(output)
    from sartor_perception.training.parser import train_parser

    _train(partial(train_parser, data, synthetic=synthetic), output, steps, batch_size, seed)


@train_app.command()
def normals(
    synthetic: Annotated[Path, typer.Argument(metavar="SET", help="A folder from `sartor synth`.")],
    output: Output,
    steps: Steps = None,
    batch_size: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train the head for front and back normals. Use the result with SARTOR_NORMALS_WEIGHTS."""
    check_writable(output)
    from sartor_perception.training.normals import train_normals

    _train(partial(train_normals, synthetic), output, steps, batch_size, seed)


def _train(train: Callable[..., None], output: Path, steps: int | None, batch_size: int | None, seed: int) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sartor_perception").setLevel(logging.INFO)
    given = {name: value for name, value in (("steps", steps), ("batch_size", batch_size)) if value}
    with TemporaryDirectory() as work:
        train(output, Path(work), Settings(), seed=seed, **given)
    print(output)


@models_app.command()
def pull() -> None:
    """Download and prepare every model, so that later runs need no network."""
    from sartor.body.model import load_body
    from sartor_perception import models

    settings = Settings()
    models.pull(settings)
    load_body(settings.cache)
    print(f"The models are in {settings.cache}")
