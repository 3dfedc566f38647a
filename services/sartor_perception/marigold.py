"""Replaces the parser's front normals with those of Marigold, a diffusion model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from jaxtyping import UInt8

from sartor.errors import MissingModelError
from sartor.hub import loading
from sartor_perception.network import PADDING
from sartor_perception.parser import Parse

SEED = 0  # of the starting noise, so that one photo gives one result
FIX = "set SARTOR_MARIGOLD to a Marigold normals pipeline in safetensors, such as prs-eth/marigold-normals-v1-1"


class MarigoldRefiner:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from diffusers import MarigoldNormalsPipeline  # slow

        with loading(folder, FIX):
            pipeline = MarigoldNormalsPipeline.from_pretrained(folder, use_safetensors=True)
        if (predicted := pipeline.config.prediction_type) != "normals":  # diffusers only warns
            raise MissingModelError("MODEL_CORRUPT", f"{folder} predicts {predicted}: {FIX}")
        pipeline.set_progress_bar_config(disable=True)
        self._pipeline = pipeline.to(device)

    def refine(self, pixels: UInt8[np.ndarray, "H W 3"], parse: Parse) -> Parse:
        """Marigold's axes are ours: x right, y up and z to the camera."""
        image = parse.window.cut(pixels, PADDING).astype(np.float32) / 255
        (front,) = self._pipeline(image, generator=torch.Generator().manual_seed(SEED)).prediction
        return replace(parse, normals=np.dstack([front, parse.normals[..., 3:]]))
