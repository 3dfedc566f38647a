"""gRPC servers, and what they must have before they listen beyond this machine."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc

from sartor.errors import BadInputError, UnavailableError
from sartor.rpc import transport
from sartor.rpc.interceptor import Guard, Interceptor
from sartor.rpc.service import ORCHESTRATOR
from sartor.settings import Settings

HANDLER_THREADS = 256  # mostly asleep: waiting for a job, or for a stage's compute thread


def new_server(guard: Guard | None = None) -> grpc.Server:
    return grpc.server(
        ThreadPoolExecutor(HANDLER_THREADS, thread_name_prefix="grpc"),
        interceptors=[Interceptor(guard)],
        options=[
            ("grpc.so_reuseport", 0),  # or a second server on the port would silently take half the calls
            ("grpc.max_connection_age_ms", 60_000),  # callers look for new replicas only when a connection ends
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),
        ],
    )


def check_address(address: str, services: Sequence[str], settings: Settings) -> None:
    if not address.startswith("unix:"):
        transport.host_and_port(address)
    needed: dict[str, object] = {"TLS_CERTIFICATE, TLS_KEY and TLS_CA": settings.tls_ca}
    if list(services) != ["guidance"]:  # it alone reads no blob
        needed["BLOB_URL"] = settings.blob_url
    if ORCHESTRATOR in services:
        needed |= {"DATABASE_URL": settings.database_url, "API_KEYS_FILE or OIDC_ISSUER": settings.authenticates}
    if not transport.is_local(address) and (missing := [name for name, value in needed.items() if not value]):
        raise BadInputError(
            "NOT_LOOPBACK",
            f"Refusing to listen on {address} without these SARTOR_ settings: {'; '.join(missing)}. "
            "Set them, or listen on 127.0.0.1.",
        )


def credentials(address: str, settings: Settings, *, public: bool) -> grpc.ServerCredentials | None:
    """A stage admits only callers with a certificate of the services' own authority."""
    if not (identity := transport.identity_for(address, settings)):
        return None
    authority, key, certificate = map(transport.read_secret, identity)
    if not public:
        return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
    if settings.public_tls_key and settings.public_tls_certificate:
        key, certificate = map(transport.read_secret, (settings.public_tls_key, settings.public_tls_certificate))
    return grpc.ssl_server_credentials([(key, certificate)])


def listen(server: grpc.Server, address: str, tls: grpc.ServerCredentials | None = None) -> str:
    """Returns the address, with the chosen port in place of 0."""
    try:
        port = server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except RuntimeError as error:
        cause = "Is it in use" + ", or does the key not match the certificate" * bool(tls)
        raise UnavailableError("CANNOT_LISTEN", f"Cannot listen on {address}. {cause}?") from error
    return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"
