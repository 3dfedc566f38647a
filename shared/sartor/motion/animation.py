"""A clip as a glTF viewer plays it on one outfit."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.interpolate import make_interp_spline

from sartor.motion.retargeting import Motion
from sartor.outfit import Outfit


@dataclass(frozen=True, eq=False)
class Corrections:
    """One layer's morph targets, and their weights at the animation's keys."""

    targets: Float[np.ndarray, "K V 3"]
    weights: Float[np.ndarray, "N K"]


@dataclass(frozen=True, eq=False)
class Animation:
    motion: Motion
    keys: np.ndarray  # the frames that the weights are given at: rising, from the first to the last
    corrections: tuple[Corrections, ...]  # of each layer

    @property
    def seconds(self) -> float:
        return (len(self.motion.rotations) - 1) * self.motion.frame_time

    def still(self, outfit: Outfit, frame: int) -> Outfit:
        layers = []
        for layer, own in zip(outfit.layers, self.corrections, strict=True):
            weights = make_interp_spline(self.keys, own.weights, min(len(self.keys) - 1, 1))(frame)
            layers.append(replace(layer, morph=np.tensordot(weights, own.targets, 1).astype(np.float32)))
        pose = {"rotations": self.motion.rotations[frame], "translation": self.motion.translation[frame]}
        return replace(outfit, layers=tuple(layers), **pose)
