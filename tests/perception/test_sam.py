"""Runs the real SAM, a download of 375 MB, so only beside the other slow tests."""

import os

import numpy as np
import pytest
import torch

from sartor.categories import Category
from sartor.settings import Settings
from sartor_perception import models
from sartor_perception.network import CLASSES, SCENERY
from sartor_perception.parser import Parse
from sartor_perception.sam import SamRefiner
from sartor_perception.window import Window


@pytest.mark.skipif(not os.environ.get("SARTOR_TEST_DATA"), reason="SARTOR_TEST_DATA is not set")
def test_a_misplaced_edge_moves_to_the_true_one():
    pixels = np.full((900, 700, 3), 235, np.uint8)
    pixels[200:500, 300:500] = (180, 30, 30)
    window = Window(np.array([380.0, 450.0]), 1.0, (384, 768))
    truth = window.cut(pixels)[..., 1] < 128
    probabilities = np.zeros((*truth.shape, CLASSES), np.float32)
    probabilities[..., Category.TOP] = np.where(np.roll(truth, (5, 5), (0, 1)), 0.7, 0.3)
    probabilities[..., SCENERY] = 1 - probabilities[..., Category.TOP]
    parse = Parse(window, probabilities, np.zeros(len(Category)), np.zeros((*probabilities.shape[:2], 6)))

    refined = SamRefiner(models.SAM.fetch(Settings().cache), torch.device("cpu")).refine(pixels, parse)

    before, after = (((p.probabilities.argmax(axis=2) == Category.TOP) != truth).sum() for p in (parse, refined))
    assert after < before / 3
