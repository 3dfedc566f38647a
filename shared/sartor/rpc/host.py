"""Runs services in this process: embedded in a client, or for `sartor serve`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from sartor.errors import BadInputError
from sartor.rpc import transport
from sartor.rpc.service import ORCHESTRATOR, SERVICES, Service, load_service
from sartor.settings import Settings

_GRACE_S = 1.0


@dataclass(frozen=True)
class Endpoint:
    """One gRPC server. Its health is NOT_SERVING until `warm_up` has passed."""

    addresses: list[str]
    services: list[Service]
    health: health.HealthServicer

    def warm_up(self) -> None:
        for service in self.services:
            service.warm_up()
        self.set_health(health_pb2.HealthCheckResponse.SERVING)

    @property
    def grpc_names(self) -> list[str]:
        return [name for service in self.services for name in service.grpc_names]

    def set_health(self, status: int) -> None:
        for name in (health.OVERALL_HEALTH, *self.grpc_names):
            self.health.set(name, status)


@contextmanager
def serve(names: Sequence[str], settings: Settings, listen: str | None = None) -> Iterator[list[str]]:
    """Serves until the block ends. Yields the addresses once the models are loaded."""
    for name in names:
        if name not in SERVICES:
            raise BadInputError("UNKNOWN_SERVICE", f"There is no service {name!r}. Choose from {', '.join(SERVICES)}.")
    public = [ORCHESTRATOR] if ORCHESTRATOR in names else names
    addresses = [listen] if listen else list(dict.fromkeys(settings.address_of(name) for name in public))
    with _private_folder() as folder, _host(names, settings, addresses, folder, embedded=False) as endpoints:
        for endpoint in endpoints:
            endpoint.warm_up()
        yield endpoints[-1].addresses


@contextmanager
def embed(names: Sequence[str], settings: Settings) -> Iterator[str]:
    """Serves on a socket that only this user can open, and yields its address. Models load on first use."""
    with _private_folder() as folder:
        address = f"unix:{folder}/api"
        with _host(names, settings, [address], folder, embedded=True):
            yield address


def _private_folder() -> TemporaryDirectory[str]:
    # Not under SARTOR_HOME, whose path may be longer than a socket's can be.
    return TemporaryDirectory(prefix="sartor-")


@contextmanager
def _host(
    names: Sequence[str], settings: Settings, addresses: Sequence[str], folder: str, *, embedded: bool
) -> Iterator[list[Endpoint]]:
    """The last endpoint is at `addresses`. Stages beside an orchestrator get a private one: only it is public."""
    for address in addresses:
        transport.check_address(address)
    classes = {name: load_service(name) for name in names}
    with ExitStack() as stack:
        endpoints = []
        if ORCHESTRATOR in classes and (stages := [name for name in classes if name != ORCHESTRATOR]):
            private = f"unix:{folder}/stages"
            settings = settings.model_copy(update={f"{name}_address": private for name in stages})
            endpoints.append(_start(stack, [classes.pop(name) for name in stages], [private], settings, embedded))
        endpoints.append(_start(stack, list(classes.values()), addresses, settings, embedded))
        yield endpoints


def _start(
    stack: ExitStack, classes: Sequence[type[Service]], addresses: Sequence[str], settings: Settings, embedded: bool
) -> Endpoint:
    server = transport.new_server()
    # Bound first, so that a port in use stops the start before any job is resumed.
    endpoint = Endpoint([transport.listen(server, address) for address in addresses], [], health.HealthServicer())
    for service_class in classes:
        service = service_class(settings, embedded=embedded)
        stack.callback(service.close)
        service.register(server)
        endpoint.services.append(service)
    endpoint.set_health(health_pb2.HealthCheckResponse.NOT_SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(endpoint.health, server)
    reflection.enable_server_reflection([*endpoint.grpc_names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    server.start()
    stack.callback(lambda: server.stop(None if embedded else _GRACE_S).wait())
    stack.callback(endpoint.health.enter_graceful_shutdown)
    return endpoint
