"""The commands that use a model directly, not through the API: `sample` and `models`."""

import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor_cli.outputs import check_writable, write_whole

models_app = typer.Typer()


def sample(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.png", help="The picture to write.")],
) -> None:
    if output.suffix.lower() != ".png":
        raise BadInputError("BAD_OUTPUT", f"The picture is a PNG, but {output} is not named like one.")
    check_writable(output)
    write_whole({output: _sample_png()})
    print(output)


def _sample_png() -> bytes:
    from sartor.body.loading import load_body
    from sartor.sample import sample_photo

    sample_photo(load_body(Settings().cache)).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


@models_app.command()
def pull() -> None:
    """Download and prepare every model, and compile the kernels. Later runs need no network."""
    from sartor.client import Client
    from sartor_cli.viewer.library import fetch_three
    from sartor_guidance import models as priors
    from sartor_perception import models
    from sartor_reconstruction.texture.perceptual import RESNET

    settings = Settings()
    models.pull(settings)
    priors.pull(settings)
    RESNET.fetch(settings.cache)
    fetch_three(settings.cache)
    print("Reconstructing a sample, which compiles the kernels the first time.", file=sys.stderr)
    with TemporaryDirectory() as home, Client.embedded(settings.model_copy(update={"home": Path(home)})) as client:
        client.reconstruct(_sample_png(), sheet=True)
    print(f"The models are in {settings.cache}")
