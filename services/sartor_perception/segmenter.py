"""The garment parser alone, on a render of one person against white. The POR score uses it."""

import numpy as np
import torch
from jaxtyping import UInt8

from sartor.settings import Settings
from sartor_perception import models
from sartor_perception.outfit import LABEL_OF_CLASS
from sartor_perception.parser import SHIPPED_WEIGHTS, Parser
from sartor_perception.window import Window, corners_of


class Segmenter:
    def __init__(self, settings: Settings) -> None:
        weights = settings.parser_weights or SHIPPED_WEIGHTS
        self._parser = Parser(models.DINOV2.fetch(settings.cache), weights, torch.device(settings.device))

    def __call__(self, pixels: UInt8[np.ndarray, "H W 3"]) -> UInt8[np.ndarray, "H W"]:
        parse = self._parser.parse(pixels, corners_of(pixels.min(-1) < 255))
        height, width = pixels.shape[:2]
        whole = Window(np.array([width, height]) / 2, 1.0, (width, height))
        return LABEL_OF_CLASS[whole.resample(parse.probabilities, parse.window).argmax(-1)]
