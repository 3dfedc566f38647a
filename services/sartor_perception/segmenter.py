"""The garment parser alone, on a render of one person against white. The POR score uses it."""

import numpy as np
from jaxtyping import UInt8

from sartor.settings import Settings
from sartor_perception.outfit import LABEL_OF_CLASS
from sartor_perception.parser import Parser
from sartor_perception.window import Window, corners_of


class Segmenter:
    def __init__(self, settings: Settings) -> None:
        self._parser = Parser(settings)

    def __call__(self, pixels: UInt8[np.ndarray, "H W 3"]) -> UInt8[np.ndarray, "H W"]:
        parse = self._parser.parse(pixels, corners_of(pixels.min(-1) < 255))
        return LABEL_OF_CLASS[Window.over(pixels).resample(parse.probabilities, parse.window).argmax(-1)]
