"""What the client commands share: their options, their connection, and how they report."""

import gc
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any, TextIO, TypeVar

import typer
from google.protobuf import json_format
from google.protobuf.message import Message

from sartor.client import Client
from sartor.errors import BadInputError
from sartor.rpc.messages import category_from_message
from sartor.rpc.service import SERVICES
from sartor.v1.types_pb2 import Outfit

Started = TypeVar("Started")

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2

ServerOption = Annotated[
    str | None,
    typer.Option(
        "--server",
        envvar="SARTOR_SERVER",
        metavar="ADDRESS",
        help="A running `sartor serve`. Without it, the services run in this process.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


@contextmanager
def connect(server: str | None, services: Sequence[str] = SERVICES) -> Iterator[Client]:
    with started(Client.connect(server) if server else Client.embedded(services=services)) as client:
        yield client


@contextmanager
def started(services: AbstractContextManager[Started]) -> Iterator[Started]:
    """Keeps the garbage collector off all that starting them imports, which it would walk for seconds in all."""
    gc.disable()
    with services as result:
        gc.freeze()
        gc.enable()
        yield result


def exit_status(error: Exception) -> int:
    return EXIT_BAD_INPUT if isinstance(error, BadInputError) else EXIT_FAILED


def complain(message: str) -> None:
    print(f"sartor: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """A file's name, or a word from inside it, must not start a line of its own or command the terminal."""
    return "".join(x if x.isprintable() else x.encode("unicode_escape").decode() for x in text)


def as_dict(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def print_json(record: dict[str, Any], file: TextIO | None = None) -> None:
    print(json.dumps(record), file=file, flush=True)


def describe_layer(category: int, style: str, guessed: bool = False) -> str:
    label = category_from_message(category).label
    if label == "body":
        return label
    notes = [note for note in (style, "mostly guessed" * guessed) if note not in ("", label)]
    return f"{label} ({', '.join(notes)})" if notes else label


def describe(outfit: Outfit) -> str:
    """As in `body, top (t-shirt), shoes (mostly guessed); 1.72 m; 6.1 MB`."""
    layers = ", ".join(describe_layer(x.category, x.style, x.guessed) for x in outfit.layers)
    others = "".join(
        f"; also --person {number}, at x {x.left} to {x.right}, y {x.top} to {x.bottom}"
        for number, x in enumerate(outfit.people)
        if not x.chosen
    )
    return printable(f"{layers}; {outfit.height_m:.2f} m; {outfit.size_bytes / 1e6:.1f} MB{others}")
