"""SAM's two back ends. The real weights are a download of 375 MB, so they run only beside the other slow tests.

`make test-segment-anything` runs those that need the `segment-anything` package.
"""

import os
import re
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import safetensors.torch
import torch

from sartor.categories import Category
from sartor.errors import MissingModelError
from sartor.settings import Settings
from sartor_perception import models
from sartor_perception.network import CLASSES, SCENERY
from sartor_perception.parser import Parse
from sartor_perception.refiners import load_refiners
from sartor_perception.window import Window

needs_package = pytest.mark.skipif(not find_spec("segment_anything"), reason="segment-anything is not installed")

# From the names of the weights in transformers to those in Meta's checkpoints, in order.
RENAMINGS = {
    r"^vision_encoder\.layers": "image_encoder.blocks",
    r"^vision_encoder": "image_encoder",
    r"patch_embed\.projection": "patch_embed.proj",
    r"neck\.conv1": "neck.0",
    r"neck\.layer_norm1": "neck.1",
    r"neck\.conv2": "neck.2",
    r"neck\.layer_norm2": "neck.3",
    r"mask_embed\.conv1": "mask_downscaling.0",
    r"mask_embed\.layer_norm1": "mask_downscaling.1",
    r"mask_embed\.conv2": "mask_downscaling.3",
    r"mask_embed\.layer_norm2": "mask_downscaling.4",
    r"mask_embed\.conv3": "mask_downscaling.6",
    r"upscale_conv1": "output_upscaling.0",
    r"upscale_layer_norm": "output_upscaling.1",
    r"upscale_conv2": "output_upscaling.3",
    r"layer_norm": "norm",
    r"(mlps\.\d|head)\.layers\.0": r"\1.layers.1",
    r"proj_in": "layers.0",
    r"proj_out": "layers.2",
    r"\.point_embed\.": ".point_embeddings.",
    r".*shared.*positional_embedding": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
}


def assert_misplaced_edges_move_to_the_true_ones(settings):
    pixels = np.full((900, 700, 3), 235, np.uint8)
    pixels[150:400, 300:500], pixels[450:750, 260:420] = (180, 30, 30), (30, 30, 180)
    window = Window(np.array([380.0, 450.0]), 1.0, (384, 768))
    red, _, blue = window.cut(pixels).transpose(2, 0, 1)
    truth = {Category.TOP: blue < 128, Category.PANTS: red < 128}
    probabilities = np.zeros((*red.shape, CLASSES), np.float32)
    probabilities[..., SCENERY] = 1
    for garment, mask in truth.items():
        probabilities[..., garment] = np.where(np.roll(mask, (5, 5), (0, 1)), 2.3, 0.4)
    probabilities /= probabilities.sum(axis=2, keepdims=True)
    surface = np.zeros((*red.shape, 6)), np.zeros((*red.shape, 1))
    parse = Parse(window, probabilities, np.zeros(len(Category)), *surface, np.zeros((1, 3)), np.zeros((2, 1)))

    (refiner,) = load_refiners(settings)
    refined = refiner.refine(pixels, parse)

    for garment, mask in truth.items():
        before, after = (((p.probabilities.argmax(axis=2) == garment) != mask).sum() for p in (parse, refined))
        assert after < before / 3


@pytest.mark.skipif(not os.environ.get("SARTOR_TEST_DATA"), reason="SARTOR_TEST_DATA is not set")
def test_the_downloaded_model_corrects_edges():
    assert_misplaced_edges_move_to_the_true_ones(Settings(refine_with_sam=True))


@needs_package
def test_a_checkpoint_corrects_edges(tmp_path):
    checkpoint = {}
    for name, weights in safetensors.torch.load_file(models.SAM.fetch(Settings().cache) / "model.safetensors").items():
        for pattern, replacement in RENAMINGS.items():
            name = re.sub(pattern, replacement, name)
        checkpoint[name] = weights
    torch.save(checkpoint, tmp_path / "sam.pth")
    assert_misplaced_edges_move_to_the_true_ones(Settings(sam_checkpoint=tmp_path / "sam.pth"))


@needs_package
@pytest.mark.parametrize(
    "contents",
    [b"", b"not a checkpoint", [1], {"model": {}}, {"image_encoder.pos_embed": torch.zeros(1, 64, 64, 768)}],
    ids=["empty", "text", "list", "another model", "incomplete"],
)
def test_a_bad_checkpoint_names_the_fix(tmp_path, contents):
    path = tmp_path / "sam.pth"
    if isinstance(contents, bytes):
        path.write_bytes(contents)
    else:
        torch.save(contents, path)
    with pytest.raises(MissingModelError, match=r"cannot load.*SARTOR_SAM_CHECKPOINT"):
        load_refiners(Settings(sam_checkpoint=path))


def test_a_missing_checkpoint_names_the_setting(tmp_path):
    with pytest.raises(MissingModelError, match=r"no file.*SARTOR_SAM_CHECKPOINT"):
        load_refiners(Settings(sam_checkpoint=tmp_path / "absent.pth"))


def test_a_missing_package_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "segment_anything", None)
    (tmp_path / "sam.pth").touch()
    with pytest.raises(MissingModelError, match=r"pip install 'sartor\[segment-anything\]'"):
        load_refiners(Settings(sam_checkpoint=tmp_path / "sam.pth"))
