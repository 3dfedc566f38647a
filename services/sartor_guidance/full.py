"""The full priors: Stable Diffusion under a ControlNet."""

from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from jaxtyping import Float, Int
from torch import Tensor, nn
from transformers import CLIPTextModel, CLIPTokenizer

from sartor_guidance.prior import Latents, Pictures, Prior

TUNED_UNET = "unet"  # a folder beside a ControlNet, where its training also tuned Stable Diffusion's decoder


class FullPrior(Prior):
    distillation_scale, sampling_scale = 100.0, 7.5

    def __init__(self, base: Path, control: Path | None) -> None:
        """With no `control`, the ControlNet is a fresh copy of the encoder, to be trained."""
        super().__init__()
        tuned = control if control and (control / TUNED_UNET).is_dir() else base
        self.unet = UNet2DConditionModel.from_pretrained(tuned / TUNED_UNET, use_safetensors=True)
        self.vae = AutoencoderKL.from_pretrained(base / "vae", use_safetensors=True)
        self.text_encoder = CLIPTextModel.from_pretrained(base / "text_encoder", use_safetensors=True)
        self._tokenizer = CLIPTokenizer.from_pretrained(base / "tokenizer")
        self.scheduler = DDIMScheduler.from_pretrained(base / "scheduler")
        if self.scheduler.config.prediction_type != "epsilon":
            raise ValueError("it does not predict the noise, as Stable Diffusion 1.5 does")
        halvings = len(self.vae.config.block_out_channels) - 1
        self.size = self.unet.config.sample_size * 2**halvings
        self.controlnet = (
            ControlNetModel.from_pretrained(control, use_safetensors=True)
            if control
            else ControlNetModel.from_unet(
                self.unet, conditioning_embedding_out_channels=(16, 32, 96, 256)[: halvings + 1]
            )
        )

    def encode(self, pictures: Pictures) -> Latents:
        return self.vae.encode(2 * pictures - 1).latent_dist.mean * self.vae.config.scaling_factor

    def decode(self, latents: Latents) -> Pictures:
        return (self.vae.decode(latents / self.vae.config.scaling_factor).sample + 1) / 2

    @torch.no_grad()
    def embed(self, prompts: Sequence[str]) -> Float[Tensor, "B *E"]:
        tokens = self._tokenizer(list(prompts), padding="max_length", truncation=True, return_tensors="pt")
        return self.text_encoder(tokens.input_ids.to(self.weight.device)).last_hidden_state

    def forward(
        self, noisy: Latents, steps: Int[Tensor, " B"], conditions: Pictures, prompts: Float[Tensor, "B *E"]
    ) -> Latents:
        down, middle = self.controlnet(noisy, steps, prompts, conditions, return_dict=False)
        return self.unet(
            noisy, steps, prompts, down_block_additional_residuals=down, mid_block_additional_residual=middle
        ).sample

    def trained_parts(self) -> list[nn.Module]:
        return [self.controlnet, self.unet.up_blocks, self.unet.conv_norm_out, self.unet.conv_out]

    def save(self, folder: Path) -> None:
        self.controlnet.save_pretrained(folder)
        self.unet.save_pretrained(folder / TUNED_UNET)
