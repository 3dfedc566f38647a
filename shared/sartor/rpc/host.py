"""Runs services in this process: embedded in a client, or for `sartor serve`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from sartor.errors import BadInputError
from sartor.rpc import listening
from sartor.rpc.service import ORCHESTRATOR, SERVICES, Service, load_service
from sartor.settings import Settings

LIVENESS = "liveness"  # the health name that is SERVING from the start, on the plain port


@dataclass(frozen=True)
class Endpoint:
    """One gRPC server."""

    addresses: list[str]
    services: list[Service]

    @property
    def grpc_names(self) -> list[str]:
        return [name for service in self.services for name in service.grpc_names]


@contextmanager
def serve(names: Sequence[str], settings: Settings, listen: str | None = None) -> Iterator[list[str]]:
    """Serves until the block ends, and then drains. Yields the addresses once the models are loaded.

    Until then, and while it drains, its health is NOT_SERVING.
    """
    for name in names:
        if name not in SERVICES:
            raise BadInputError("UNKNOWN_SERVICE", f"There is no service {name!r}. Choose from {', '.join(SERVICES)}.")
    public = [ORCHESTRATOR] if ORCHESTRATOR in names else names
    addresses = [listen] if listen else list(dict.fromkeys(settings.address_of(name) for name in public))
    for address in addresses:
        listening.check_address(address, names, settings)
    readiness = health.HealthServicer()
    readiness.set(health.OVERALL_HEALTH, health_pb2.HealthCheckResponse.NOT_SERVING)
    with (
        _probes(settings.health_address, readiness),
        _private_folder() as folder,
        _host(names, settings, addresses, folder, readiness, embedded=False) as endpoints,
    ):
        for endpoint in endpoints:
            for service in endpoint.services:
                service.warm_up()
        statuses = (health.OVERALL_HEALTH, *endpoints[-1].grpc_names)
        for name in statuses:
            readiness.set(name, health_pb2.HealthCheckResponse.SERVING)
        try:
            yield endpoints[-1].addresses
        finally:
            for name in statuses:
                readiness.set(name, health_pb2.HealthCheckResponse.NOT_SERVING)


@contextmanager
def embed(names: Sequence[str], settings: Settings) -> Iterator[str]:
    """Serves on a socket that only this user can open, and yields its address. Models load on first use."""
    # Its sweeps would delete the blobs of a shared store, whose jobs are not in its own database.
    alone = settings.model_copy(update=dict.fromkeys(("database_url", "blob_url", "api_keys_file", "oidc_issuer")))
    with _private_folder() as folder:
        address = f"unix:{folder}/api"
        with _host(names, alone, [address], folder, health.HealthServicer(), embedded=True):
            yield address


def _private_folder() -> TemporaryDirectory[str]:
    # Not under SARTOR_HOME, whose path may be longer than a socket's can be.
    return TemporaryDirectory(prefix="sartor-")


@contextmanager
def _probes(address: str | None, readiness: health.HealthServicer) -> Iterator[None]:
    """Health alone, in plain text: a kubelet has no certificate."""
    if not address:
        yield
        return
    server = listening.new_server()
    readiness.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(readiness, server)
    listening.listen(server, address)
    server.start()
    try:
        yield
    finally:
        server.stop(None).wait()


@contextmanager
def _host(
    names: Sequence[str],
    settings: Settings,
    addresses: Sequence[str],
    folder: str,
    readiness: health.HealthServicer,
    *,
    embedded: bool,
) -> Iterator[list[Endpoint]]:
    """The last endpoint is at `addresses`. Stages beside an orchestrator get a private one: only it is public."""
    classes = {name: load_service(name) for name in names}
    with ExitStack() as stack:

        def start(own: Sequence[type[Service]], at: Sequence[str]) -> Endpoint:
            guard = own[0].guard(settings)
            server = listening.new_server(guard)
            # Bound first, so that a port in use stops the start before any job is resumed.
            bound = [listening.listen(server, x, listening.credentials(x, settings, public=bool(guard))) for x in at]
            endpoint = Endpoint(bound, [])
            for service_class in own:
                service = service_class(settings, embedded=embedded)
                stack.callback(service.close)
                service.register(server)
                endpoint.services.append(service)
            for name in endpoint.grpc_names:
                readiness.set(name, health_pb2.HealthCheckResponse.NOT_SERVING)
            health_pb2_grpc.add_HealthServicer_to_server(readiness, server)
            reflection.enable_server_reflection(
                [*endpoint.grpc_names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
            )
            server.start()
            stack.callback(lambda: server.stop(None if embedded else settings.drain_s).wait())
            for service in endpoint.services:
                stack.callback(service.drain)
            return endpoint

        endpoints = []
        if ORCHESTRATOR in classes and (stages := [name for name in classes if name != ORCHESTRATOR]):
            private = f"unix:{folder}/stages"
            settings = settings.model_copy(update={f"{name}_address": private for name in stages})
            endpoints.append(start([classes.pop(name) for name in stages], [private]))
        endpoints.append(start(list(classes.values()), addresses))
        yield endpoints
