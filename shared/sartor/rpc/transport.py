"""Channels and listening servers. Neither has TLS or credentials, so servers stay on this machine."""

import io
import ipaddress
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc

from sartor.errors import BadInputError
from sartor.rpc.status import StatusInterceptor, UnavailableError

CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # or `http_proxy` would be sent the photos
    ("grpc.max_reconnect_backoff_ms", 2000),
)
_CHUNK_BYTES = 1 << 20
_HANDLER_THREADS = 64  # mostly asleep: in WaitOperation, or behind a stage's one compute thread


def chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    """The parts in which a file is streamed."""
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def open_channel(address: str, options: Sequence[tuple[str, str | int]] = ()) -> grpc.Channel:
    return grpc.insecure_channel(address, options=[*CHANNEL_OPTIONS, *options])


def new_server() -> grpc.Server:
    return grpc.server(
        ThreadPoolExecutor(_HANDLER_THREADS, thread_name_prefix="grpc"),
        interceptors=[StatusInterceptor()],
        options=[("grpc.so_reuseport", 0)],  # or a second server on the port would silently take half the calls
    )


def check_address(address: str) -> None:
    """Refuses any address but a loopback `HOST:PORT` or `unix:PATH`."""
    if address.startswith("unix:"):
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise BadInputError("INVALID_ADDRESS", f"{address!r} is neither HOST:PORT nor unix:PATH.")
    if not _is_loopback(host):
        raise BadInputError(
            "NOT_LOOPBACK",
            f"Refusing to listen on {address}: Sartor has no TLS or authentication, so it serves only this machine. "
            f"Use 127.0.0.1:{port}.",
        )


def listen(server: grpc.Server, address: str) -> str:
    """Returns the address, with the chosen port in place of 0."""
    try:
        port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise UnavailableError("CANNOT_LISTEN", f"Cannot listen on {address}. Is it in use?") from error
    return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
