"""The score distillation gradient, equation 3 of DeClotH, for a prior of either size."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from sartor.devices import chosen_device
from sartor.guidance.queries import Gradients, Model, Query
from sartor.settings import Settings
from sartor_guidance.models import configured, load_prior
from sartor_guidance.prior import Latents, Pictures, Prior, as_pictures

NOISE_LEVELS = (0.02, 0.98)  # as shares of the schedule
CACHED_PROMPTS = 512
LARGEST_BATCH = 16


class Scorer:
    """Works in half precision on a GPU. A picture's result does not depend on the others in its batch."""

    def __init__(self, prior: Prior, device: str) -> None:
        dtype = torch.float16 if torch.device(device).type == "cuda" else torch.float32
        self.prior = prior.requires_grad_(False).eval().to(device, dtype)
        self.embedded = lru_cache(CACHED_PROMPTS)(lambda prompt: prior.embed([prompt]))

    def gradients(self, queries: Sequence[Query]) -> Gradients:
        """Of pictures of one size."""
        prior, generators = self.prior, [torch.Generator().manual_seed(query.seed) for query in queries]
        with torch.inference_mode(False), torch.enable_grad():
            pixels = self._stacked([query.pixels for query in queries]).requires_grad_()
            latents = prior.encode(as_pictures(pixels, prior.size).to(prior.weight))
        low, high = (round(share * prior.scheduler.config.num_train_timesteps) for share in NOISE_LEVELS)
        steps = torch.cat([torch.randint(low, high, (1,), generator=x) for x in generators])
        noise = torch.stack([torch.randn(latents.shape[1:], generator=x) for x in generators]).to(pixels)
        signal = prior.scheduler.alphas_cumprod[steps].to(pixels)[:, None, None, None]
        noisy = signal.sqrt() * latents.detach() + (1 - signal).sqrt() * noise
        predicted = self._guided(noisy, steps, queries, prior.distillation_scale)
        if prior.scheduler.config.prediction_type == "sample":
            predicted = (noisy - signal.sqrt() * predicted) / (1 - signal).sqrt()
        (gradient,) = torch.autograd.grad(latents, pixels, ((1 - signal) * (predicted - noise)).to(latents))
        return list(gradient.nan_to_num(0, 0, 0).cpu().numpy())  # half precision can overflow

    @torch.no_grad()
    def samples(self, queries: Sequence[Query], steps: int, strength: float = 1.0) -> Pictures:
        """By DDIM. Below a `strength` of 1 they start from the queries' pixels, with that share of the noise."""
        prior, scheduler = self.prior, self.prior.scheduler
        scheduler.set_timesteps(steps)
        levels = scheduler.timesteps[round((1 - strength) * steps) :]
        start = prior.encode(
            as_pictures(self._stacked([x.pixels for x in queries]), prior.size).to(prior.weight)
        ).float()
        generators = [torch.Generator().manual_seed(query.seed) for query in queries]
        latents = torch.stack([torch.randn(start.shape[1:], generator=x) for x in generators]).to(start)
        if strength < 1:
            latents = scheduler.add_noise(start, latents, levels[:1])
        for level in levels:
            predicted = self._guided(latents, level.expand(len(latents)), queries, prior.sampling_scale)
            latents = scheduler.step(predicted, level, latents).prev_sample
        return prior.decode(latents.to(prior.weight)).float().clamp(0, 1)

    @torch.no_grad()
    def _guided(self, noisy: Latents, steps: Int[Tensor, " B"], queries: Sequence[Query], scale: float) -> Latents:
        """With classifier-free guidance on the prompt."""
        prior = self.prior
        conditions = as_pictures(self._stacked([query.condition for query in queries]) / 255, prior.size)
        prompts = torch.cat([self.embedded(x) for x in [""] * len(queries) + [query.prompt for query in queries]])
        twice = (torch.cat([x, x]).to(prior.weight) for x in (noisy, conditions))
        plain, prompted = prior(next(twice), steps.repeat(2).to(noisy.device), next(twice), prompts).float().chunk(2)
        return plain + scale * (prompted - plain)

    def _stacked(self, pictures: list[np.ndarray]) -> Float[Tensor, "B S S 3"]:
        return torch.tensor(np.stack(pictures), dtype=torch.float32, device=self.prior.weight.device)


class Scorers:
    """A `Guide` in this process, for one thread at a time. Each model is loaded when it is first asked."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loaded: dict[Model, Scorer] = {}

    def __getitem__(self, model: Model) -> Scorer:
        if model not in self._loaded:
            self._loaded[model] = Scorer(load_prior(model, self._settings), chosen_device(self._settings))
        return self._loaded[model]

    def load(self) -> list[Scorer]:
        return [self[model] for model in configured(self._settings)]

    def __call__(self, queries: Sequence[Query]) -> Gradients:
        alike = defaultdict(list)
        gradients: dict[Query, np.ndarray] = {}
        for query in queries:
            alike[query.model, len(query.pixels)].append(query)
        for (model, _), group in alike.items():
            for start in range(0, len(group), LARGEST_BATCH):
                batch = group[start : start + LARGEST_BATCH]
                gradients |= dict(zip(batch, self[model].gradients(batch), strict=True))
        return [gradients[query] for query in queries]
