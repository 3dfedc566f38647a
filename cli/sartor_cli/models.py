"""The commands that use a model directly, not through the API: `sample` and `models`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from sartor.errors import BadInputError
from sartor.settings import Settings
from sartor_cli.outputs import check_writable, write_whole

models_app = typer.Typer(no_args_is_help=True, help="The models in SARTOR_CACHE.")


def sample(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.png", help="The picture to write.")],
) -> None:
    """Draw a dressed figure, to try `reconstruct` without a photo."""
    if output.suffix.lower() != ".png":
        raise BadInputError("BAD_OUTPUT", f"The picture is a PNG, but {output} is not named like one.")
    check_writable(output)
    from sartor.body.loading import load_body
    from sartor.sample import sample_photo

    png = io.BytesIO()
    sample_photo(load_body(Settings().cache)).save(png, "PNG")
    write_whole({output: png.getvalue()})
    print(output)


@models_app.command()
def pull() -> None:
    """Download and prepare every model, so that later runs need no network."""
    from sartor.body.loading import load_body
    from sartor_cli.viewer.library import fetch_three
    from sartor_guidance import models as priors
    from sartor_perception import models
    from sartor_reconstruction.texture.perceptual import RESNET

    settings = Settings()
    models.pull(settings)
    priors.pull(settings)
    RESNET.fetch(settings.cache)
    fetch_three(settings.cache)
    load_body(settings.cache, settings.smplh_model)
    print(f"The models are in {settings.cache}")
