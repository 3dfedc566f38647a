from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import ControlNetModel, StableDiffusionControlNetPipeline
from PIL import Image

from harness import refused
from sartor.errors import MissingModelError
from sartor.guidance.queries import Model, Query
from sartor.guidance.shots import Shots
from sartor.sample import sample_outfit
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_guidance.training.examples import drawn
from tiny_diffusion import SIZE, random_query


@pytest.fixture(scope="module")
def scorers(full_priors):
    return Scorers(Settings(**full_priors))


@pytest.fixture(scope="module")
def pipeline(full_priors):
    from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
    from transformers import CLIPTextModel, CLIPTokenizer

    kinds = {
        "vae": AutoencoderKL, "text_encoder": CLIPTextModel, "tokenizer": CLIPTokenizer,
        "unet": UNet2DConditionModel, "scheduler": DDIMScheduler,
    }  # fmt: skip
    return StableDiffusionControlNetPipeline(
        **{name: kind.from_pretrained(f"{full_priors['stable_diffusion']}/{name}") for name, kind in kinds.items()},
        controlnet=ControlNetModel.from_pretrained(full_priors["cloth_diffusion"]),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def test_full_samples_equal_those_of_diffusers_own_pipeline(scorers, pipeline):
    query = random_query(Model.FULL_CLOTH, 3)
    generator, condition = torch.Generator().manual_seed(3), Image.fromarray(query.condition)
    theirs = pipeline(query.prompt, condition, num_inference_steps=3, generator=generator, output_type="pt").images
    torch.testing.assert_close(scorers[Model.FULL_CLOTH].samples([query], 3), theirs, atol=1e-3, rtol=0)
    assert (scorers[Model.FULL_HUMAN].samples([query], 3) - theirs).abs().max() > 0.02


def test_the_full_gradient_is_equation_3_with_the_pipelines_prediction(scorers, pipeline, monkeypatch):
    query, generator = random_query(Model.FULL_CLOTH, 5), torch.Generator().manual_seed(5)
    step, noise = (
        torch.randint(20, 980, (1,), generator=generator),
        torch.randn(1, 4, SIZE // 2, SIZE // 2, generator=generator),
    )
    pixels = torch.tensor(query.pixels, requires_grad=True)
    latents = (
        pipeline.vae.encode(2 * pixels.permute(2, 0, 1)[None] - 1).latent_dist.mean * pipeline.vae.config.scaling_factor
    )
    predictions = []
    monkeypatch.setattr(
        pipeline.scheduler, "set_timesteps", lambda *_, **__: setattr(pipeline.scheduler, "timesteps", step)
    )
    monkeypatch.setattr(
        pipeline.scheduler, "step", lambda predicted, *_, **__: (predictions.append(predicted) or predicted,)
    )
    noisy = pipeline.scheduler.add_noise(latents.detach(), noise, step)
    pipeline(query.prompt, Image.fromarray(query.condition), num_inference_steps=1, guidance_scale=100, latents=noisy)

    latents.backward((1 - pipeline.scheduler.alphas_cumprod[step]) * (predictions[0] - noise))
    (gradient,) = scorers([query])
    np.testing.assert_allclose(gradient, pixels.grad, atol=2e-3 * np.abs(gradient).max())


def test_a_gradient_depends_on_all_of_its_own_query_and_on_no_other(scorers):
    queries = [random_query(model, seed, size) for seed in range(2) for model in Model for size in (SIZE, 48)]
    for query, in_batch in zip(queries, scorers(queries), strict=True):
        np.testing.assert_allclose(in_batch, scorers([query])[0], atol=2e-3 * np.abs(in_batch).max())
    for query in queries[:8:2]:
        changes = {"seed": 9}, {"prompt": "a normal map of coat"}, {"condition": 255 - query.condition}
        plain, *changed = scorers([query, *(replace(query, **change) for change in changes)])
        assert all(np.abs(x - plain).max() > 0.01 * np.abs(plain).max() for x in changed)


def test_a_prompt_is_embedded_once(full_priors):
    scorer = Scorers(Settings(**full_priors))[Model.FULL_HUMAN]
    for seed in range(3):
        scorer.gradients([random_query(Model.FULL_HUMAN, seed)])
    assert scorer.embedded.cache_info().misses == 2  # with the empty one


def test_plain_stable_diffusion_never_stands_in_for_cloth_diffusion(full_priors):
    with refused(MissingModelError, "MODEL_MISSING") as caught:
        Scorers(Settings(**full_priors | {"cloth_diffusion": None}))([random_query(Model.FULL_CLOTH, 0)])
    assert "SARTOR_CLOTH_DIFFUSION" in caught.value.message


def test_missing_compact_weights_name_the_fix(tmp_path):
    with pytest.raises(MissingModelError, match="sartor train cloth-diffusion"):
        Scorers(Settings(compact_cloth_diffusion=tmp_path))[Model.COMPACT_CLOTH]


@pytest.mark.parametrize("cloth", [True, False])
def test_the_shipped_priors_mend_a_damaged_picture(scorers, body, cloth):
    outfit, model = sample_outfit(body), Model.of(cloth=cloth, full=False)
    shots = Shots(outfit, 64, normals=True)
    shot = (
        shots.garment_from(shots.garments[0], 1.2, 0.0, 0.0)
        if cloth
        else shots.human(np.random.default_rng(0), dressed=True)
    )
    whole = drawn(outfit, shot, normals=True).astype(np.float32) / 255
    damaged = whole.copy()
    damaged[26:34] = 1
    gradient = np.mean(scorers([Query(model, damaged, shot.condition, shot.prompt, seed) for seed in range(16)]), 0)
    assert np.vdot(gradient, damaged - whole) > 0.3 * np.linalg.norm(gradient) * np.linalg.norm(damaged - whole)
