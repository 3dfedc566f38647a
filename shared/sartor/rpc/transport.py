"""Addresses, channels and their credentials. Nothing leaves this machine without TLS."""

import io
import ipaddress
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import grpc

from sartor.errors import BadInputError
from sartor.settings import Settings

CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # or `http_proxy` would be sent the photos
    ("grpc.max_reconnect_backoff_ms", 2000),
)
_STAGE_OPTIONS = (
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    # A stage on a node that has vanished closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
)
_CHUNK_BYTES = 1 << 20


def chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    """The parts in which a file is streamed."""
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def open_channel(address: str, options: Sequence[tuple[str, str | int]] = (), ca: Path | None = None) -> grpc.Channel:
    """To the public API: with TLS if a `ca` is given or the server is elsewhere, when the usual roots are trusted."""
    if ca or not is_local(address):
        credentials = grpc.ssl_channel_credentials(read_secret(ca) if ca else None)
        return grpc.secure_channel(address, credentials, [*CHANNEL_OPTIONS, *options])
    return grpc.insecure_channel(address, [*CHANNEL_OPTIONS, *options])


def open_service_channel(address: str, settings: Settings) -> grpc.Channel:
    """To the replicas of another service, in turn."""
    if identity := identity_for(address, settings):
        return grpc.secure_channel(
            address, grpc.ssl_channel_credentials(*map(read_secret, identity)), [*CHANNEL_OPTIONS, *_STAGE_OPTIONS]
        )
    return grpc.insecure_channel(address, [*CHANNEL_OPTIONS, *_STAGE_OPTIONS])


def identity_for(address: str, settings: Settings) -> tuple[Path, Path, Path] | None:
    """The authority, key and certificate for mutual TLS between services at an address, if that needs them."""
    if settings.tls_ca and settings.tls_key and settings.tls_certificate and not address.startswith("unix:"):
        return settings.tls_ca, settings.tls_key, settings.tls_certificate
    if not is_local(address):
        message = (
            f"{address} is not on this machine, which needs SARTOR_TLS_CERTIFICATE, SARTOR_TLS_KEY and SARTOR_TLS_CA."
        )
        raise BadInputError("NOT_LOOPBACK", message)
    return None


def read_secret(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInputError("UNREADABLE_FILE", f"Cannot read {path}: {error.strerror}.") from error


def is_local(address: str) -> bool:
    """Of a `HOST:PORT`, a `unix:PATH`, or gRPC's list `ipv4:HOST:PORT,HOST:PORT`."""
    return address.startswith("unix:") or all(
        _is_loopback(x.rpartition(":")[0]) for x in address.removeprefix("ipv4:").split(",")
    )


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise BadInputError("INVALID_ADDRESS", f"{address!r} is neither HOST:PORT nor unix:PATH.")
    return host, int(port)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
