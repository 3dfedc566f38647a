"""The command tree, and how the process ends."""

import os
import signal
import sys
from importlib.metadata import version
from types import FrameType
from typing import Annotated

import pydantic
import typer

from sartor.errors import SartorError
from sartor_cli import cluster, doctor, evaluate, fitting, jobs, layer, models, reconstruct, serve, synth, train
from sartor_cli.terminal import EXIT_BAD_INPUT, complain, exit_status
from sartor_cli.viewer.command import view

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(reconstruct.reconstruct)
app.command()(layer.layer)
app.command()(fitting.tryon)
app.command()(fitting.animate)
app.command()(fitting.export)
app.command()(fitting.render)
app.command()(view)
app.command()(serve.serve)
app.command()(serve.key)
app.command()(doctor.doctor)
app.command()(models.sample)
app.command()(synth.synth)
app.command()(evaluate.evaluate)
app.add_typer(jobs.app, name="jobs")
app.add_typer(train.app, name="train")
app.add_typer(models.models_app, name="models")


def _show_version(asked: bool) -> bool:
    if asked:
        print(f"sartor {version('sartor')}")
        raise typer.Exit
    return asked


@app.callback()
def _root(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """One photo or scan of a clothed person becomes a body and separate garments: textured, rigged, in one GLB."""


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def _unwind(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
    raise _Signalled(number)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log only repeats what the errors say
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _unwind)
    try:
        if sys.argv[1:2] == ["train"] and cluster.FLAG in sys.argv:  # before its paths are looked for on this machine
            return cluster.submit_training([x for x in sys.argv[2:] if x != cluster.FLAG])
        app(prog_name="sartor")
    except _Signalled as signalled:
        # All is cleared up by now. An ordinary exit would wait for a stage that is still computing,
        # and would not tell a calling shell script to stop too.
        sys.stdout.flush()
        signal.raise_signal(signalled.number)
    except (SartorError, OSError) as error:
        complain(str(error))
        sys.exit(exit_status(error))
    except pydantic.ValidationError as error:
        if error.title != "Settings":
            raise
        for problem in error.errors():
            names = "".join(f"SARTOR_{str(name).upper()}: " for name in problem["loc"][:1])
            complain(names + problem["msg"].removeprefix("Value error, "))
        sys.exit(EXIT_BAD_INPUT)
