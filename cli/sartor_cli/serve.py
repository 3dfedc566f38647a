"""`sartor serve`."""

import logging
import time
from typing import Annotated

import typer

from sartor.rpc import host
from sartor.rpc.service import SERVICES
from sartor.settings import Settings


def serve(
    services: Annotated[
        list[str] | None, typer.Argument(metavar="SERVICE", help=f"Of {', '.join(SERVICES)}. All by default.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A loopback HOST:PORT, or unix:PATH. Default: SARTOR_<SERVICE>_ADDRESS."),
    ] = None,
) -> None:
    """Serve the gRPC API, or some of the services behind it, until stopped."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    names = services or SERVICES
    with host.serve(names, Settings(), listen) as addresses:
        print(f"Serving {', '.join(names)} on {', '.join(addresses)}", flush=True)
        while True:
            time.sleep(1)  # short: a signal that reaches another thread is handled only once this one wakes
