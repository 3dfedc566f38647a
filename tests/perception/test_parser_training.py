import json

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

from sartor.categories import Category
from sartor.errors import BadInputError, MissingModelError
from sartor.settings import Settings
from sartor_perception import models, parser
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.network import SCENERY
from sartor_perception.training import normals, synthetic
from sartor_perception.training import parser as parser_training

GROUPS = {"background": {"null": 0}, "top": {"shirt": 7}, "pants": {"jeans": 3}, "unscored": {"suit": 9}}


@pytest.fixture
def data(tmp_path):
    """One photo of a block figure: a red shirt over blue jeans."""
    labels = np.zeros((128, 96), np.uint8)
    labels[8:60, 30:66], labels[60:120, 30:66] = 7, 3
    palette = np.full((10, 3), 230, np.uint8)
    palette[7], palette[3] = (200, 40, 40), (30, 40, 120)
    for folder, image in (("photos", palette[labels]), ("labels", labels)):
        (tmp_path / "data" / folder).mkdir(parents=True)
        Image.fromarray(image).save(tmp_path / "data" / folder / "a.png")
    (tmp_path / "data" / "labels.json").write_text(json.dumps(GROUPS))
    return tmp_path / "data"


@pytest.fixture
def ball(tmp_path):
    """A synthetic set of one red ball, whose normals are known."""
    y, x = np.mgrid[1.2:-1.2:96j, -1.2:1.2:96j]
    inside, z = np.hypot(x, y) < 1, np.sqrt(np.maximum(1 - x * x - y * y, 0))
    pictures = {
        "photos": np.where(inside[..., None], (200, 40, 40), 230),
        "labels": np.where(inside, Category.TOP, 254),
        "front_normals": 127.5 * (1 + np.dstack([x, y, z]) * inside[..., None]),
        "back_normals": 127.5 * (1 + np.dstack([x, y, -z]) * inside[..., None]),
    }
    for kind, picture in pictures.items():
        (tmp_path / "ball" / kind).mkdir(parents=True)
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / "ball" / kind / "a.png")
    return tmp_path / "ball"


def test_trained_weights_load_and_give_what_they_were_taught(data, ball, tmp_path, monkeypatch):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56, patch_size=14)
    Dinov2Model(config).save_pretrained(tmp_path / "backbone")
    monkeypatch.setattr(models.HubModel, "fetch", lambda self, cache: tmp_path / "backbone")
    for module in (parser_training, synthetic, parser):
        monkeypatch.setattr(module, "INPUT_SIZES", [(48, 96)] * 3)
    monkeypatch.setattr(parser_training, "PHOTO_ROUNDS", 16)
    settings = Settings(parser_weights=tmp_path / "parser", normals_weights=tmp_path / "normals")
    brief = {"steps": 80, "batch_size": 4}
    parser_training.train_parser(data, settings.parser_weights, tmp_path / "a", settings, synthetic=ball, **brief)
    normals.train_normals(ball, settings.normals_weights, tmp_path / "b", settings, **brief)

    trained = parser.Parser(settings)
    parse = trained.parse(np.array(Image.open(data / "photos" / "a.png")), np.array([[30.0, 8], [66, 120]]))
    x, y = parse.window.from_photo(np.array([[48, 30], [48, 90], [21, 64]])).astype(int).T
    assert parse.probabilities.argmax(axis=2)[y, x].tolist() == [Category.TOP, Category.PANTS, SCENERY]
    parse = trained.parse(np.array(Image.open(ball / "photos" / "a.png")), np.array([[8.0, 8], [88, 88]]))
    x, y = parse.window.from_photo(np.array([[76, 48], [48, 20]])).astype(int).T
    half = np.sqrt(0.5)
    expected = [[half, 0, half, half, 0, -half], [0, half, half, 0, half, -half]]
    np.testing.assert_allclose(parse.normals[y, x], expected, atol=0.35)


def test_a_photo_with_nobody_labelled_is_left_out(data):
    for folder, mode in (("photos", "RGB"), ("labels", "L")):
        Image.new(mode, (96, 128)).save(data / folder / "b.png")
    labelled = LabelledPhotos(data)
    assert parser_training.Batches(labelled, labelled.photos, torch.device("cpu")).count == 1


def test_a_suit_may_be_a_jacket_or_trousers_but_not_a_top(data):
    assert set(np.flatnonzero(LabelledPhotos(data).allowed[-1])) == {Category.OUTER, Category.PANTS, Category.SKIRT}


def test_a_photo_without_labels_is_named(data):
    (data / "labels" / "a.png").unlink()
    with pytest.raises(BadInputError, match=r"a\.png is missing"):
        LabelledPhotos(data)


def test_an_unlisted_label_value_is_refused(data):
    Image.new("L", (96, 128), 5).save(data / "labels" / "a.png")
    with pytest.raises(BadInputError, match=r"values of labels\.json"):
        LabelledPhotos(data).read(data / "photos" / "a.png")


def test_missing_weights_name_the_fix(tmp_path):
    with pytest.raises(MissingModelError, match="sartor train parser"):
        parser.Parser(Settings(parser_weights=tmp_path / "none.safetensors"))
