"""Runs the backbone once, and every head on it, for one person of a photo."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8

from sartor import estimate
from sartor.devices import chosen_device, fast_precision
from sartor.errors import MissingModelError
from sartor.settings import Settings
from sartor_perception.backbone import Backbone
from sartor_perception.layers import double
from sartor_perception.models import DINOV2
from sartor_perception.network import DEPTH_UNIT, INPUT_SIZES, PADDING, Heads
from sartor_perception.window import Window

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "parser.safetensors"
ROOM = 1.08  # of the parser's view, over the person's extent


@dataclass(frozen=True)
class Parse:
    window: Window
    probabilities: Float[np.ndarray, "H W classes"]
    worn_logits: Float[np.ndarray, "categories"]
    normals: Float[np.ndarray, "H W 6"]  # front, then back
    depth: Float[np.ndarray, "H W 1"]  # metres before the hips
    keypoints: Float[np.ndarray, "K 3"]  # pixels of the photo: x, y and the expected error
    estimate: Float[np.ndarray, "2 E"]

    def mirrored(self) -> Parse:
        """About the middle of the window."""
        keypoints = self.keypoints[estimate.OPPOSITES] * (-1, 1, 1) + (2 * self.window.centre[0], 0, 0)
        values, errors = map(estimate.mirrored, self.estimate)
        return replace(
            self,
            probabilities=self.probabilities[:, ::-1],
            normals=self.normals[:, ::-1] * np.array([-1, 1, 1] * 2, np.float32),
            depth=self.depth[:, ::-1],
            keypoints=keypoints,
            estimate=np.stack([values, np.abs(errors)]),
        )

    def averaged(self, other: Parse) -> Parse:
        """With another of the same window. Where the two disagree, the expected error grows."""
        means = {name: (x + getattr(other, name)) / 2 for name, x in vars(self).items() if name != "window"}
        keypoints, values = means["keypoints"], means["estimate"]
        keypoints[:, 2] = np.hypot(keypoints[:, 2], np.abs(self.keypoints - keypoints)[:, :2].mean(1))
        values[1] = np.hypot(values[1], self.estimate[0] - values[0])
        return Parse(self.window, **means)


class Parser:
    def __init__(self, settings: Settings) -> None:
        weights = settings.parser_weights or SHIPPED_WEIGHTS
        if not weights.is_file():
            raise MissingModelError(
                "MODEL_MISSING", f"there are no weights at {weights}: `sartor train parser` makes them"
            )
        self._device = torch.device(chosen_device(settings))
        self._backbone = Backbone(DINOV2.fetch(settings.cache), self._device)
        self._heads = Heads(self._backbone.channels).to(self._device).eval()
        self._heads.load(weights)

    def parse(self, pixels: UInt8[np.ndarray, "H W 3"], person: Float[np.ndarray, "N 2"], twice: bool = False) -> Parse:
        """`person` is any points that span the person. `twice` also looks in a mirror, and takes the mean."""
        low, high = person.min(axis=0), person.max(axis=0)
        step, size = min((float(((high - low) / size).max()), size) for size in INPUT_SIZES)
        window = Window((low + high) / 2, ROOM * step, size)
        view = window.cut(pixels, PADDING)
        parse = self._read(view, window)
        return parse.averaged(self._read(view[:, ::-1].copy(), window).mirrored()) if twice else parse

    @torch.inference_mode()
    def _read(self, view: UInt8[np.ndarray, "H W 3"], window: Window) -> Parse:
        image = torch.from_numpy(view).to(self._device).permute(2, 0, 1)[None] / 255
        features, heads = self._backbone(image), self._heads
        with fast_precision(self._device):
            context, solid = heads.context(features), heads.solid_context(features)
            logits, worn = heads.parser(context, image), heads.worn_logits(features, context)
            surface, guess = heads.surface(solid, image), heads.estimator(solid)
        probabilities, surface_maps = (
            _array(x.permute(0, 2, 3, 1)) for x in (double(logits).softmax(1), double(surface))
        )
        keypoints = np.c_[window.to_photo(_array(guess.keypoints)), window.step * _array(guess.keypoint_errors)]
        values = np.stack(
            [estimate.USUAL + estimate.UNITS * _array(guess.values), estimate.UNITS * _array(guess.errors)]
        )
        normals, depth = surface_maps[..., :6], DEPTH_UNIT * surface_maps[..., 6:]
        return Parse(window, probabilities, _array(worn), normals, depth, keypoints, values)


def _array(batch_of_one: torch.Tensor) -> np.ndarray:
    return batch_of_one[0].contiguous().cpu().numpy()
