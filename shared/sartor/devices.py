"""Where the work runs, and in what precision."""

import torch

from sartor.rendering import rasteriser
from sartor.settings import Settings


def chosen_device(settings: Settings) -> str:
    """The one that the settings name, or else a GPU where there is one. It gets the rasteriser that they ask for."""
    device = settings.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if settings.nvdiffrast and device != "cpu":
        rasteriser.use("nvdiffrast")
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where that is fast. A processor without its instructions emulates them, several times slower."""
    fast = device.type == "cuda" or (device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16")))
    return torch.bfloat16 if fast else torch.float32


def fast_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
