"""What a package gives the `sartor.services` entry point group."""

from abc import ABC, abstractmethod
from importlib.metadata import entry_points
from typing import ClassVar

import grpc

from sartor.settings import Settings

ORCHESTRATOR = "orchestrator"
STAGES = ("perception", "layering", "templates", "reconstruction", "fitting")
SERVICES = (ORCHESTRATOR, *STAGES, "guidance")


class Service(ABC):
    grpc_names: ClassVar[tuple[str, ...]]  # for health and reflection

    @abstractmethod
    def __init__(self, settings: Settings, *, embedded: bool) -> None:
        """An embedded service lives inside its only client, and its work ends with that client."""

    @abstractmethod
    def register(self, server: grpc.Server) -> None: ...

    def warm_up(self) -> None:  # noqa: B027 (optional)
        """Does now what the first call would have to."""

    @abstractmethod
    def close(self) -> None: ...


def load_service(name: str) -> type[Service]:
    service: type[Service] = entry_points(group="sartor.services")[name].load()
    return service
