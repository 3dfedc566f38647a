"""Trains a prior of either size on examples, going on from its last checkpoint."""

import logging
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.utils.data import DataLoader

from sartor.devices import fast_dtype
from sartor.muon import muon_and_adam
from sartor_guidance.prior import Prior, as_pictures
from sartor_guidance.training.examples import Examples

NO_PROMPT_SHARE = 0.1  # for classifier-free guidance
MOST_WEIGHT = 10  # of a nearly clean picture against pure noise, after Hang et al. 2023
REPORT_EVERY, SAVE_EVERY = 100, 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int  # of each process
    rate: float
    brief: bool  # with Muon, at a rate that is warmed up and then lowered to zero

    def share_of_rate(self, step: int) -> float:
        return min((step + 1) / 100, (1 + math.cos(math.pi * step / self.steps)) / 2) if self.brief else 1.0


PAPER = Recipe(200_000, 8, 1e-5, brief=False)
COMPACT = Recipe(5000, 16, 3e-3, brief=True)


def train(prior: Prior, examples: Examples, recipe: Recipe, checkpoints: Path, device: str, seed: int) -> bool:
    """Returns whether this is the main process, which alone should save the result."""
    half = fast_dtype(torch.device(device)) == torch.bfloat16
    accelerator = Accelerator(cpu=device == "cpu", mixed_precision="bf16" if half else "no")
    prior.requires_grad_(False)
    parameters = [x for part in prior.trained_parts() for x in part.requires_grad_().train().parameters()]
    network = accelerator.prepare(prior)
    optimisers = muon_and_adam(parameters, recipe.rate) if recipe.brief else [torch.optim.Adam(parameters, recipe.rate)]
    optimisers = [accelerator.prepare(optimiser) for optimiser in optimisers]
    start = max((int(x.name) for x in checkpoints.glob("*") if x.name.isdecimal()), default=0)
    if start:
        accelerator.load_state(str(checkpoints / str(start)))

    # Every choice of a step follows from its number, so a resumed run equals an unbroken one.
    def random_of(step: int) -> np.random.Generator:
        return np.random.default_rng([seed, step, accelerator.process_index])

    steps, recent = range(start, recipe.steps), []
    batches = (random_of(step).integers(len(examples), size=recipe.batch_size).tolist() for step in steps)
    loader = DataLoader(examples, batch_sampler=batches, num_workers=0 if device == "cpu" else 4)
    for step, (images, conditions, prompts) in zip(steps, loader, strict=True):
        generator = torch.Generator().manual_seed(int(random_of(step).spawn(1)[0].integers(2**62)))
        loss = _loss(prior, network, images, conditions, list(prompts), generator)
        network.zero_grad()
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(parameters, 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate * recipe.share_of_rate(step)
            optimiser.step()
        recent.append(loss.detach())
        if (done := step + 1) % REPORT_EVERY == 0:
            log.info("step %d of %d: loss %.4f", done, recipe.steps, torch.stack(recent).mean())
            recent.clear()
        if done % SAVE_EVERY == 0 or done == recipe.steps:
            _save(accelerator, checkpoints, done)
    return bool(accelerator.is_main_process)


def _loss(
    prior: Prior,
    network: torch.nn.Module,
    images: Tensor,
    conditions: Tensor,
    prompts: list[str],
    generator: torch.Generator,
) -> Tensor:
    scheduler, device = prior.scheduler, prior.weight.device
    kept = torch.rand(len(prompts), generator=generator) > NO_PROMPT_SHARE
    embedded = prior.embed([prompt if keep else "" for prompt, keep in zip(prompts, kept, strict=True)])
    latents = prior.encode(as_pictures(images.to(device), prior.size))
    steps = torch.randint(scheduler.config.num_train_timesteps, (len(latents),), generator=generator).to(device)
    noise = torch.randn(latents.shape, generator=generator).to(device)
    noisy = scheduler.add_noise(latents, noise, steps)
    predicted = network(noisy, steps, as_pictures(conditions.to(device), prior.size), embedded)
    if scheduler.config.prediction_type == "epsilon":
        return (predicted - noise).square().mean()
    weights = (1 / (1 - scheduler.alphas_cumprod.to(device)[steps])).clamp(max=MOST_WEIGHT)
    return (weights * (predicted - latents).square().mean((1, 2, 3))).mean()


def _save(accelerator: Accelerator, checkpoints: Path, step: int) -> None:
    accelerator.save_state(str(checkpoints / "part"))
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        earlier = [x for x in checkpoints.iterdir() if x.name.isdecimal()]
        (checkpoints / "part").rename(checkpoints / str(step))
        for folder in earlier:
            shutil.rmtree(folder)
