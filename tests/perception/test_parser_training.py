import json

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

from sartor import estimate
from sartor.body.model import KEYPOINT
from sartor.categories import Category
from sartor.errors import BadInputError, MissingModelError
from sartor.settings import Settings
from sartor.synth.sets import subject_files
from sartor.synth.subjects import make_subject
from sartor_perception import models, parser
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.network import SCENERY
from sartor_perception.training import parser as parser_training
from sartor_perception.training import views
from sartor_perception.training.batches import BACKDROP
from sartor_perception.training.photos import photo_pictures
from sartor_perception.training.synthetic import SyntheticPeople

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


@pytest.fixture(scope="module")
def people(tmp_path_factory, body):
    folder = tmp_path_factory.mktemp("people")
    for name, content in subject_files(body, make_subject(body, 2)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def turned_and_mirrored(people):
    torch.manual_seed(0)
    batch, truth = SyntheticPeople(people, torch.device("cpu")).batch(torch.zeros(12, dtype=torch.long), (192, 384))
    assert set(batch.to_picture[:, 0, 0].sign().tolist()) == {-1, 1}
    return batch, truth


def test_true_normals_point_out_of_the_silhouette_in_every_view(turned_and_mirrored):
    batch, truth = turned_and_mirrored
    person = (batch.styles != BACKDROP).float()
    down, right = torch.gradient(person, dim=(1, 2))
    outward = torch.stack([-right, down], 1) * (person * batch.in_photo[:, 0].roll(-2, 1))[:, None]
    for normals, towards_camera in ((truth.surface[:, :3], 1), (truth.surface[:, 3:6], -1)):
        assert ((normals[:, :2] * outward).sum((2, 3)) / outward.abs().sum((2, 3))).min() > 0.35
        assert (towards_camera * normals[:, 2][person > 0]).mean() > 0.5


def test_true_keypoints_and_lines_follow_every_view(turned_and_mirrored):
    batch, truth = turned_and_mirrored
    x, y = truth.keypoints[:, [KEYPOINT["left_shoulder"], KEYPOINT["right_shoulder"]]].long().unbind(2)
    in_view = (x >= 0) & (x < batch.styles.shape[2])
    assert in_view.sum() > 20
    assert (batch.styles[in_view.nonzero()[:, 0], y[in_view], x[in_view]] != BACKDROP).all()
    assert (x[:, 0] > x[:, 1]).unique().numel() == 1  # a mirrored person's left is still on the same side
    drawn = (truth.keypoints[:, estimate.ENDS] - truth.keypoints[:, estimate.STARTS]) * torch.tensor([1, -1])
    lines = truth.values[:, : estimate.SIZES[0]].view(12, -1, 3)
    assert torch.cosine_similarity(lines[..., :2], drawn, dim=2).median(1).values.min() > 0.995


@pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def test_trained_weights_load_and_give_what_they_were_taught(data, people, tmp_path, monkeypatch, device):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56, patch_size=14)
    Dinov2Model(config).save_pretrained(tmp_path / "backbone")
    monkeypatch.setattr(models.HubModel, "fetch", lambda self, cache: tmp_path / "backbone")
    for module in (views, parser):
        monkeypatch.setattr(module, "INPUT_SIZES", [(48, 96)] * 3)
    monkeypatch.setattr(parser_training, "PHOTO_VIEWS", 16)
    settings = Settings(parser_weights=tmp_path / "parser", device=device)
    *_, weights = parser_training.train_parser(data, people, settings, steps=80, batch_size=6)
    settings.parser_weights.write_bytes(weights)

    trained = parser.Parser(settings)
    parse = trained.parse(np.array(Image.open(data / "photos" / "a.png")), np.array([[30.0, 8], [66, 120]]))
    x, y = parse.window.from_photo(np.array([[48, 30], [48, 90], [21, 64]])).astype(int).T
    assert parse.probabilities.argmax(axis=2)[y, x].tolist() == [Category.TOP, Category.PANTS, SCENERY]
    shape = np.array(json.loads(next(people.glob("subjects/*")).read_text())["shape"])
    assert np.abs(estimate.Estimate(parse.estimate).shape[0] - shape).mean() < 0.5 * np.abs(shape).mean()


def test_a_photo_with_nobody_labelled_is_left_out(data):
    for folder, mode in (("photos", "RGB"), ("labels", "L")):
        Image.new(mode, (96, 128)).save(data / folder / "b.png")
    assert len(photo_pictures(LabelledPhotos(data))) == 1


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
