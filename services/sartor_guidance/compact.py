"""The compact priors: a small UNet on pixels, which reads its prompt as a bag of words and word pairs."""

import re
import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from sartor_guidance.prior import Latents, Pictures, Prior

SIZE = 64
FOLD = 2  # blocks of this many pixels a side become channels, which quarters the work
BUCKETS = 512  # that words and pairs are hashed into


class CompactPrior(Prior):
    distillation_scale, sampling_scale = 3.0, 1.5

    def __init__(self, folder: Path | None) -> None:
        """With no folder, it is untrained."""
        super().__init__()
        self.unet = UNet2DConditionModel.from_pretrained(folder, torch_dtype=torch.float32) if folder else _new_unet()
        self.unet.to(memory_format=torch.channels_last)
        self.size = FOLD * self.unet.config.sample_size
        # It predicts the clean picture, as so narrow a network would spend itself on carrying the noise through.
        self.scheduler = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2", prediction_type="sample", timestep_spacing="trailing"
        )

    def encode(self, pictures: Pictures) -> Latents:
        return pixel_unshuffle(2 * pictures - 1, FOLD)

    def decode(self, latents: Latents) -> Pictures:
        return (pixel_shuffle(latents, FOLD) + 1) / 2

    def embed(self, prompts: Sequence[str]) -> Float[Tensor, "B *E"]:
        bags = torch.zeros(len(prompts), BUCKETS)
        for bag, prompt in zip(bags, prompts, strict=True):
            words = re.findall(r"[\w-]+", prompt.lower())
            bag[[zlib.crc32(term.encode()) % BUCKETS for term in (*words, *map(" ".join, pairwise(words)))]] = 1
        return bags.to(self.weight)

    def forward(
        self, noisy: Latents, steps: Int[Tensor, " B"], conditions: Pictures, prompts: Float[Tensor, "B *E"]
    ) -> Latents:
        inputs = torch.cat([noisy, 2 * pixel_unshuffle(conditions, FOLD)], 1)
        return self.unet(inputs.contiguous(memory_format=torch.channels_last), steps, None, prompts).sample

    def trained_parts(self) -> list[nn.Module]:
        return [self.unet]

    def save(self, folder: Path) -> None:
        halved = UNet2DConditionModel.from_config(self.unet.config)
        halved.load_state_dict(self.unet.state_dict())
        halved.half().save_pretrained(folder)


def _new_unet() -> UNet2DConditionModel:
    return UNet2DConditionModel(
        sample_size=SIZE // FOLD,
        in_channels=6 * FOLD**2,
        out_channels=3 * FOLD**2,
        block_out_channels=(32, 64, 96),
        down_block_types=("DownBlock2D", "DownBlock2D", "AttnDownBlock2D"),
        mid_block_type="UNetMidBlock2D",
        up_block_types=("AttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=8,
        attention_head_dim=32,
        resnet_time_scale_shift="scale_shift",
        class_embed_type="simple_projection",
        projection_class_embeddings_input_dim=BUCKETS,
    )
