"""Marigold, as a tiny random pipeline of the same architecture."""

import json
import shutil

import huggingface_hub.constants
import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, MarigoldNormalsPipeline

from sartor.categories import Category
from sartor.errors import MissingModelError
from sartor.settings import Settings
from sartor_perception.network import CLASSES
from sartor_perception.parser import Parse
from sartor_perception.refiners import load_refiners
from sartor_perception.window import Window
from tiny_diffusion import parts

WIDTH, HEIGHT = 36, 52


def tiny_pipeline():
    return MarigoldNormalsPipeline(
        **parts(in_channels=8),
        scheduler=DDIMScheduler(prediction_type="v_prediction", timestep_spacing="trailing", clip_sample=False),
        prediction_type="normals",
        default_denoising_steps=2,
        default_processing_resolution=32,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marigold")
    tiny_pipeline().save_pretrained(folder)
    return folder


@pytest.fixture
def parse():
    window = Window(np.array([40.0, 50.0]), 1.0, (WIDTH, HEIGHT))
    probabilities, normals, depth = (np.full((HEIGHT, WIDTH, count), 0.1, np.float32) for count in (CLASSES, 6, 1))
    return Parse(window, probabilities, np.zeros(len(Category)), normals, depth, np.zeros((1, 3)), np.zeros((2, 1)))


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(0, 256, (120, 90, 3), np.uint8)


def test_front_normals_come_from_the_window_alone_and_the_back_stays(folder, pixels, parse):
    (refiner,) = load_refiners(Settings(marigold=str(folder)))
    normals = refiner.refine(pixels, parse).normals
    assert (normals.shape, normals.dtype) == (parse.normals.shape, np.float32)
    np.testing.assert_allclose(np.linalg.norm(normals[..., :3], axis=2), 1, atol=0.02)
    np.testing.assert_array_equal(normals[..., 3:], parse.normals[..., 3:])

    left, top, right, bottom = parse.window.box.astype(int)
    same_window = np.zeros_like(pixels)
    same_window[top:bottom, left:right] = pixels[top:bottom, left:right]
    np.testing.assert_array_equal(refiner.refine(same_window, parse).normals, normals)
    assert not np.allclose(refiner.refine(255 - pixels, parse).normals, normals, atol=0.01)


def test_the_axes_are_marigolds(tmp_path, pixels, parse):
    """Its decoder's red, green and blue are right, up and towards the viewer, as ours are."""
    pipeline, normal = tiny_pipeline(), (0.48, -0.6, 0.64)
    pipeline.vae.decoder.conv_out.weight.data.zero_()
    pipeline.vae.decoder.conv_out.bias.data = torch.tensor(normal)
    pipeline.save_pretrained(tmp_path)
    (refiner,) = load_refiners(Settings(marigold=str(tmp_path)))
    assert np.abs(refiner.refine(pixels, parse).normals[..., :3] - normal).max() < 0.02


def test_a_depth_pipeline_is_refused(folder, tmp_path):
    index = shutil.copytree(folder, tmp_path / "depth") / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"prediction_type": "depth"}))
    with pytest.raises(MissingModelError, match=r"predicts depth.*SARTOR_MARIGOLD"):
        load_refiners(Settings(marigold=str(index.parent)))


@pytest.mark.parametrize("part", ["model_index.json", "unet/*.safetensors", "text_encoder/*.safetensors"])
def test_a_damaged_folder_names_the_fix(folder, tmp_path, part):
    (file,) = shutil.copytree(folder, tmp_path / "damaged").glob(part)
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(MissingModelError, match=r"cannot load.*SARTOR_MARIGOLD"):
        load_refiners(Settings(marigold=str(tmp_path / "damaged")))


@pytest.mark.parametrize("name", ["prs-eth/marigold-normals-v1-1", "/no/such/folder"])
def test_a_model_out_of_reach_names_the_fix(tmp_path, monkeypatch, name):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(MissingModelError, match=r"SARTOR_MARIGOLD.*sartor models pull"):
        load_refiners(Settings(marigold=name, cache=tmp_path))
