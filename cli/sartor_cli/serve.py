"""`sartor serve`."""

import re
import time
from pathlib import Path
from typing import Annotated

import typer

from sartor.errors import BadInputError
from sartor.keys import TENANT_NAME, digest_of, new_key
from sartor.rpc.service import SERVICES
from sartor.settings import Settings
from sartor_cli.outputs import write_whole
from sartor_cli.terminal import started


def serve(
    services: Annotated[
        list[str] | None, typer.Argument(metavar="SERVICE", help=f"Of {', '.join(SERVICES)}. All by default.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="HOST:PORT, or unix:PATH. Default: SARTOR_<SERVICE>_ADDRESS."),
    ] = None,
) -> None:
    from prometheus_client import start_http_server

    from sartor import telemetry
    from sartor.rpc import host, transport

    names, settings = services or SERVICES, Settings()
    if settings.metrics_address:
        name, port = transport.host_and_port(settings.metrics_address)
        start_http_server(port, name.strip("[]"))
    with telemetry.exporting(names, settings.log_level), started(host.serve(names, settings, listen)) as addresses:
        print(f"Serving {', '.join(names)} on {', '.join(addresses)}", flush=True)
        while True:
            time.sleep(1)  # short: a signal that reaches another thread is handled only once this one wakes


def key(
    tenant: Annotated[str, typer.Argument(metavar="TENANT", help="Lower-case letters, digits and hyphens.")],
    file: Annotated[
        Path, typer.Option(metavar="PATH", envvar="SARTOR_API_KEYS_FILE", help="The server's list of keys.")
    ],
) -> None:
    if not re.fullmatch(TENANT_NAME, tenant):
        raise BadInputError("INVALID_OPTION", "A tenant's name is up to 63 lower-case letters, digits and hyphens.")
    secret, lines = new_key(), file.read_bytes().splitlines() if file.exists() else []
    write_whole({file: b"\n".join([*lines, f"{tenant} {digest_of(secret)}\n".encode()])})
    print(secret)
