"""Runs networks in bfloat16 where that is fast."""

import torch


def fast_dtype(device: torch.device) -> torch.dtype:
    """A processor without bfloat16 instructions emulates them, several times slower than float32."""
    fast = device.type == "cuda" or (device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16")))
    return torch.bfloat16 if fast else torch.float32


def fast_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
