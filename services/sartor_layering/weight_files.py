"""Networks as safetensors files."""

from pathlib import Path
from typing import TypeVar

import safetensors.torch
from safetensors import SafetensorError
from torch import nn

from sartor.errors import MissingModelError

SHIPPED = Path(__file__).parent / "weights"

Network = TypeVar("Network", bound=nn.Module)


def to_bytes(network: nn.Module) -> bytes:
    return safetensors.torch.save(
        {k: x.half() if x.is_floating_point() else x for k, x in network.state_dict().items()}
    )


def loaded(network: Network, path: Path) -> Network:
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        message = f"{path} does not hold weights of {type(network).__name__}: make them with `sartor train`."
        raise MissingModelError("MODEL_MISSING", message) from error
    return network
