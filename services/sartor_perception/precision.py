"""Runs networks in bfloat16 where that is fast."""

import torch


def fast_precision(device: torch.device) -> torch.autocast:
    """A processor without bfloat16 instructions emulates them, several times slower than float32."""
    fast = device.type == "cuda" or (device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16")))
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)
