"""What a package gives the `sartor.services` entry point group."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import ClassVar

import grpc

from sartor.errors import MisconfiguredError
from sartor.settings import Settings

ORCHESTRATOR = "orchestrator"
STAGES = ("perception", "layering", "templates", "reconstruction", "fitting")
SERVICES = (ORCHESTRATOR, *STAGES, "guidance")


class Service(ABC):
    grpc_names: ClassVar[tuple[str, ...]]  # for health and reflection

    @abstractmethod
    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        """An embedded service lives inside its only client, and its work ends with that client."""

    @classmethod
    def guard(cls, settings: Settings) -> Callable[[Mapping[str, str]], str] | None:
        """For a public service, what finds a call's tenant from its metadata."""
        return None

    @abstractmethod
    def register(self, server: grpc.Server) -> None: ...

    def warm_up(self) -> None:  # noqa: B027 (optional)
        """Does now what the first call would have to."""

    def drain(self) -> None:  # noqa: B027 (optional)
        """The server is about to take no more calls, and to wait for those under way."""

    @abstractmethod
    def close(self) -> None: ...


def load_service(name: str) -> type[Service]:
    if name not in (installed := entry_points(group="sartor.services")).names:
        message = "The services are not installed here: name a server with --server, or install the whole of Sartor."
        raise MisconfiguredError("SERVICES_NOT_INSTALLED", message)
    service: type[Service] = installed[name].load()
    return service
