"""The command tree. Only the command that is called is imported, so `sartor --help` is quick."""

from pkgutil import resolve_name
from typing import Annotated

import typer

from sartor import __version__

COMMANDS = {
    "reconstruct": ("reconstruct:reconstruct", "Turn each photo or scan into a GLB of a body and separate garments."),
    "layer": ("layer:layer", "Label every point of each scan with the layer that it shows and those beneath it."),
    "tryon": ("fitting:tryon", "Put garments of other outfits on a person, and measure how they fit."),
    "animate": ("fitting:animate", "Play a motion clip on an outfit, as a glTF animation."),
    "export": ("fitting:export", "Write one garment alone. An OBJ has NAME.mtl and NAME.jpg beside it."),
    "render": ("fitting:render", "Draw an outfit from one side, or turning."),
    "view": ("viewer.command:view", "Look at outfits and layered scans in the browser, reconstruct and try on."),
    "serve": ("serve:serve", "Serve the gRPC API, or some of the services behind it, until stopped."),
    "key": ("serve:key", "Print a new API key for a tenant, and add its digest to the list. The key is kept nowhere."),
    "doctor": ("doctor:doctor", "Check the models, the device, the database, the blob store and Triton."),
    "sample": ("models:sample", "Draw a dressed figure, to try `reconstruct` without a photo."),
    "synth": ("synth:synth", "Make synthetic dressed people, each with a photo, a scan and the truth."),
    "evaluate": ("evaluate:evaluate", "Score results against the truth, with the metrics of the papers."),
    "jobs": ("jobs:app", "The jobs of a server, or else those in SARTOR_HOME."),
    "train": ("train:app", "Train one of the models that Sartor ships. With --on-cluster, as a Kubernetes Job."),
    "models": ("models:models_app", "The models in SARTOR_CACHE."),
}


def app_for(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    called = next((word for word in arguments if not word.startswith("-")), None)
    for name, (place, summary) in COMMANDS.items():
        command = resolve_name(f"sartor_cli.{place}") if name == called else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary, no_args_is_help=True)
        else:
            app.command(name, help=summary)(command)
    return app


def _show_version(asked: bool) -> bool:
    if asked:
        print(f"sartor {__version__}")
        raise typer.Exit
    return asked


def _root(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """One photo or scan of a clothed person becomes a body and separate garments: textured, rigged, in one GLB."""
