"""`sartor doctor`."""

import logging
import secrets
from collections.abc import Callable

import typer

from sartor.errors import MissingModelError, SartorError
from sartor.settings import Settings
from sartor_cli import terminal

TIMEOUT_S = 5.0


def doctor(as_json: terminal.JsonOption = False) -> None:
    logging.basicConfig(format="%(message)s")
    settings, failed = Settings(), False
    for name, check in CHECKS.items():
        try:
            passed, detail = True, check(settings)
        except Exception as error:  # whatever it is, it is the finding
            passed, detail = False, str(error).partition("\n")[0]
        failed |= not passed
        if as_json:
            terminal.print_json({"check": name, "ok": passed, "detail": detail})
        else:
            print(f"{'ok    ' if passed else 'FAILED'}  {name:8}  {detail}", flush=True)
    raise typer.Exit(terminal.EXIT_FAILED * failed)


def _models(settings: Settings) -> str:
    """Downloads nothing."""
    from sartor.body.loading import body_file
    from sartor_layering.layerer import Layerer
    from sartor_perception.models import DINOV2, SAM, blazepose_files
    from sartor_reconstruction.texture.perceptual import RESNET

    hub = [DINOV2, RESNET, *[SAM] * (settings.refine_with_sam and not settings.sam_checkpoint)]
    files = [*blazepose_files(settings.cache), body_file(settings.cache, settings.smplh_model)]
    missing = [x.name for x in hub if not x.is_cached(settings.cache)] + [x.name for x in files if not x.exists()]
    if missing:
        raise MissingModelError(
            "MODEL_MISSING", f"{settings.cache} lacks {', '.join(missing)}: run `sartor models pull`"
        )
    _ = Layerer(settings.model_copy(update={"device": "cpu"})).networks
    return f"in {settings.cache}"


def _device(settings: Settings) -> str:
    import torch

    from sartor.devices import chosen_device, fast_dtype

    device = torch.ones(2, device=chosen_device(settings)).sum().device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    return f"{device}: {name}, {str(fast_dtype(device)).removeprefix('torch.')}"


def _database(settings: Settings) -> str:
    from sartor_orchestrator.database import engine_of

    with (engine := engine_of(settings)).connect():
        return f"{engine.name} {'.'.join(map(str, engine.dialect.server_version_info or ()))}: {engine.url.database}"


def _store(settings: Settings) -> str:
    from sartor.blobs import Blobs

    blobs, key = Blobs.open(settings), f"doctor/{secrets.token_hex(8)}"
    blobs.write(key, key.encode())
    found = blobs.read(key), [name for name, _ in blobs.under("doctor")]
    blobs.delete(key)
    if found[0] != key.encode() or key not in found[1] or blobs.exists(key):
        raise SartorError("STORE_UNAVAILABLE", "it does not write, read, list and delete consistently")
    return f"wrote, read, listed and deleted in {settings.blob_url or settings.home / 'blobs'}"


def _triton(settings: Settings) -> str:
    if not settings.triton_address:
        return "not used"
    from sartor.rpc.transport import CHANNEL_OPTIONS, identity_for
    from sartor_guidance.triton_client import TritonGuide

    address = settings.triton_address
    if not TritonGuide(address, TIMEOUT_S, CHANNEL_OPTIONS, identity_for(address, settings)).is_ready():
        raise SartorError("TRITON_UNAVAILABLE", f"the priors are not loaded at {address}")
    return f"ready at {address}"


CHECKS: dict[str, Callable[[Settings], str]] = {
    "models": _models, "device": _device, "database": _database, "store": _store, "triton": _triton,
}  # fmt: skip
