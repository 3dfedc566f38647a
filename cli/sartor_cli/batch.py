"""Runs a command's work on each of its inputs, and reports how each went."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from sartor.client import Client
from sartor.errors import MissingModelError, SartorError, UnauthenticatedError, UnavailableError
from sartor.inputs import open_input
from sartor.rpc.service import SERVICES
from sartor_cli import terminal
from sartor_cli.outputs import Target


@dataclass(frozen=True)
class Done:
    description: str
    record: dict[str, Any]  # for --json


Work = Callable[[Client, Path, Target, str], Done]  # the last is a label for a progress bar


def run_batch(
    inputs: Sequence[Path],
    targets: Sequence[Target],
    work: Work,
    server: str | None,
    as_json: bool,
    services: Sequence[str] = SERVICES,
) -> None:
    """A bad input does not stop the others. Ends the command with its exit status."""
    stdout, statuses = sys.stdout, set()

    def fail(path: Path, error: SartorError) -> None:
        statuses.add(terminal.exit_status(error))
        terminal.complain(f"{path}: {error}")
        if as_json:
            terminal.print_json(
                {"input": str(path), "error": {"reason": error.reason, "message": error.message}}, stdout
            )

    readable = []
    for path, target in zip(inputs, targets, strict=True):  # now, so that a mistyped name is told at once
        try:
            open_input(path).close()
            readable.append((path, target))
        except SartorError as error:
            fail(path, error)
    if readable:
        # Libraries print banners, which must not mix with the results.
        with redirect_stdout(sys.stderr), terminal.connect(server, services) as client:
            for number, (path, target) in enumerate(readable, 1):
                label = f"{number}/{len(readable)} " * (len(readable) > 1) + terminal.printable(path.name)
                start = time.monotonic()
                try:
                    done = work(client, path, target, label)
                except SartorError as error:
                    fail(path, error)
                    if isinstance(error, MissingModelError | UnavailableError | UnauthenticatedError):
                        break  # the rest would fail alike
                    continue
                seconds = time.monotonic() - start
                if as_json:
                    record = {"input": str(path), **target.as_dict(), **done.record, "seconds": round(seconds, 2)}
                    terminal.print_json(record, stdout)
                else:
                    print(f"{terminal.printable(str(target))}: {done.description}", file=stdout, flush=True)
    raise typer.Exit(min(statuses, default=0))  # a failure of ours outranks a bad input
