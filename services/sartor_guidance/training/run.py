"""From outfits to a trained prior."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import PartialState

from sartor.devices import chosen_device
from sartor.errors import BadInputError
from sartor.guidance.queries import Model
from sartor.settings import Settings
from sartor_guidance.models import untrained_prior
from sartor_guidance.training.examples import Captioner, Examples, write_examples
from sartor_guidance.training.trainer import COMPACT, PAPER, train

log = logging.getLogger(__name__)


def train_prior(
    model: Model,
    reconstructed: Sequence[Path],
    synthetic: Sequence[Path],
    work: Path,
    output: Path,
    settings: Settings,
    seed: int = 0,
    **changes: int,
) -> None:
    """The outfits are GLB files. `work` keeps examples and checkpoints, and `changes` alter the `Recipe`."""
    torch.manual_seed(seed)
    prior = untrained_prior(settings, full=model.full)
    recipe = replace(PAPER if model.full else COMPACT, **changes)  # type: ignore[arg-type]
    captioner, folders = _captioner(settings) if model.cloth else None, []
    place = work / f"{model.name.lower()}{'-blip' * bool(captioner)}"
    with PartialState(cpu=chosen_device(settings) == "cpu").main_process_first():
        for glb, is_synthetic in [*((x, False) for x in reconstructed), *((x, True) for x in synthetic)]:
            folders.append(place / hashlib.sha256(glb.read_bytes()).hexdigest()[:16])
            write_examples(glb, folders[-1], prior.size, cloth=model.cloth, synthetic=is_synthetic, captioner=captioner)
    if not len(examples := Examples(folders)):
        raise BadInputError("BAD_DATA", "The photos and the synthetic set give no example to train on.")
    log.info("%d examples from %d photos and %d synthetic people", len(examples), len(reconstructed), len(synthetic))
    run = hashlib.sha256(repr(([x.name for x in folders], recipe, seed)).encode()).hexdigest()[:16]
    if train(prior, examples, recipe, place / f"checkpoints-{run}", chosen_device(settings), seed):
        draft = output.with_name(f"{output.name}.part")
        prior.save(draft)
        draft.rename(output)


def _captioner(settings: Settings) -> Captioner | None:
    if not settings.blip:
        return None
    from sartor_guidance.training.captions import Blip  # transformers is slow to import

    return Blip(settings.blip, settings)
