"""What the client commands share: their options, their connection, and how they report."""

import json
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Annotated, Any, TextIO

import typer
from google.protobuf import json_format
from google.protobuf.message import Message

from sartor.client import Client
from sartor.errors import BadInputError
from sartor.rpc.messages import category_from_message
from sartor.rpc.service import SERVICES
from sartor.v1.types_pb2 import Outfit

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


def connect(server: str | None, services: Sequence[str] = SERVICES) -> AbstractContextManager[Client]:
    return Client.connect(server) if server else Client.embedded(services=services)


def exit_status(error: Exception) -> int:
    return EXIT_BAD_INPUT if isinstance(error, BadInputError) else EXIT_FAILED


def complain(message: str) -> None:
    print(f"sartor: {message}", file=sys.stderr)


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
    return f"{layers}; {outfit.height_m:.2f} m; {outfit.size_bytes / 1e6:.1f} MB"
