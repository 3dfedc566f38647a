"""Stable Diffusion's architecture with a few random weights."""

import string

import numpy as np
import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from sartor.guidance.queries import Query

SIZE = 32


def parts(in_channels=4):
    torch.manual_seed(0)
    blocks = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    letters = [letter + ending for letter in string.ascii_lowercase for ending in ("", "</w>")]
    vocabulary = {token: number for number, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    text = CLIPTextConfig(
        vocab_size=len(vocabulary), hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2,
        bos_token_id=0, eos_token_id=1, pad_token_id=1,
    )  # fmt: skip
    return {
        "unet": UNet2DConditionModel(
            sample_size=SIZE // 2,
            in_channels=in_channels,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=8,
            attention_head_dim=2,
            **blocks,
        ),
        "vae": AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, **blocks
        ),
        "text_encoder": CLIPTextModel(text),
        "tokenizer": CLIPTokenizer(vocabulary, [], model_max_length=77),
    }


def write_full_priors(folder):
    """Returns the settings that name them."""
    scheduler = DDIMScheduler(
        beta_schedule="scaled_linear", beta_start=0.00085, beta_end=0.012, clip_sample=False, steps_offset=1
    )
    base = parts() | {"scheduler": scheduler}
    for name, part in base.items():
        part.save_pretrained(folder / "stable_diffusion" / name)
    for name in ("cloth_diffusion", "human_diffusion"):
        control = ControlNetModel.from_unet(base["unet"], conditioning_embedding_out_channels=(8, 8))
        for weight in control.parameters():  # a new one's outputs are zero
            weight.data += 0.1 * torch.randn_like(weight)
        control.save_pretrained(folder / name)
    return {name: str(folder / name) for name in ("stable_diffusion", "cloth_diffusion", "human_diffusion")}


def random_query(model, seed, size=SIZE, prompt="a photo of red t-shirt"):
    random = np.random.default_rng(seed)
    pixels, condition = random.random((size, size, 3), np.float32), random.integers(0, 256, (size, size, 3), np.uint8)
    return Query(model, pixels, condition, prompt, seed)
