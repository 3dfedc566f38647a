from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import sartor_layering
from harness import refused
from sartor.categories import Category
from sartor.errors import BadInputError, MissingModelError
from sartor.scan import Cloud, Scan
from sartor.settings import Settings
from sartor.strategies import strategy_labels
from sartor.synth.sets import subject_files
from sartor_layering.backbones.multilayer import BACKBONES, LAYERS, Multilayer
from sartor_layering.layerer import Layerer
from sartor_layering.pyramid import Links
from sartor_layering.training.loop import Budget, train
from sartor_layering.training.paper import PaperCourse
from sartor_layering.training.run import train_layering
from sartor_layering.training.sets import Example, read_paper_scan, read_set


@pytest.fixture(scope="module")
def synthetic(body, person, tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    for name, data in subject_files(body, person, 0).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture
def paper_set(scanned, tmp_path):
    (folder := tmp_path / "paper" / "train" / "one").mkdir(parents=True)
    z_up = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
    arrays = {"coord": scanned.points @ z_up, "normal": scanned.normals @ z_up, "category": np.array(5)}
    for name, array in (arrays | {"segment": strategy_labels(scanned, 1)[:, 0], "smpl": 1.0 * scanned.body}).items():
        np.save(folder / f"{name}.npy", array)
    return folder


def test_links_have_the_gradients_of_plain_indexing():
    index, values = np.array([2, 0, 2, 3, 2]), torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    links = Links(index, 5)
    assert torch.equal(links.gathered(values), values[index])
    assert torch.allclose(links.summed(values), torch.zeros_like(values).index_add(0, torch.from_numpy(index), values))
    assert torch.autograd.gradcheck(lambda x: (links.gathered(x), links.summed(x)), values)


@pytest.mark.parametrize("name", BACKBONES)
def test_each_backbone_learns_with_every_strategys_heads(name, scanned, monkeypatch, tmp_path):
    torch.manual_seed(0)
    monkeypatch.setattr(BACKBONES["dgcnn"], "points", 512)
    course = PaperCourse(Multilayer(BACKBONES[name]()), [Example(scanned, 1.7)], 1, augment=True)
    before = course.backward(np.random.default_rng(0))["labels"]
    train(course, Budget(0, 12), tmp_path / "checkpoint", 0)

    assert course.backward(np.random.default_rng(0))["labels"] < 0.9 * before
    assert course.network.eval().labels(scanned.points[:5000], scanned.normals[:5000]).shape == (5000, len(LAYERS))


def test_a_stopped_run_goes_on_as_if_unbroken(synthetic, tmp_path, monkeypatch):
    def run(work):
        return train_layering("ours", [synthetic], tmp_path / work, Budget(0, 3), Settings(), batch_size=1)

    def stop_after_saving(self, target):
        original(self, target)
        if target.name.endswith("checkpoint"):
            raise KeyboardInterrupt

    unbroken, original = run("a"), type(tmp_path).replace
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("sartor_layering.training.loop.SAVE_EVERY_S", 0)
        patch.setattr(type(tmp_path), "replace", stop_after_saving)
        run("b")
    assert torch.load(tmp_path / "b/ours.checkpoint")[0] == 1
    assert run("b") == unbroken


def test_the_command_trains_weights_that_the_service_loads(sartor, synthetic, scanned, tmp_path):
    shipped = Path(sartor_layering.__file__).parent / "weights/layering.safetensors"
    result = sartor("train", "layering", synthetic, "-o", "own.safetensors", "--steps", 1, "--start", shipped)
    assert result.returncode == 0, result.stderr
    own, start = (safetensors.torch.load_file(x)["labels.0.weight"] for x in (tmp_path / "own.safetensors", shipped))
    assert 0 < (own - start).abs().max() < 0.01
    assert Layerer(Settings(layering_weights=tmp_path / "own.safetensors")).read(Scan(Cloud(scanned.points))).styles
    with refused(MissingModelError, "MODEL_MISSING"):
        Layerer(Settings(layering_weights=tmp_path / "none")).read(Scan(Cloud(scanned.points)))


def test_the_papers_own_files(paper_set, scanned):
    scan, [example] = read_paper_scan(paper_set), read_set(paper_set.parents[1])

    assert np.array_equal(strategy_labels(scan, 2), strategy_labels(scanned, 2))
    assert scan.styles == {Category.TOP: "t-shirt", Category.PANTS: "shorts"}
    heights = [example.scan.points[example.scan.layers[:, 0] == x, 1].mean() for x in (Category.PANTS, Category.TOP)]
    assert heights[1] - heights[0] > 0.3
    (paper_set / "smpl.npy").unlink()
    with refused(BadInputError, "BAD_DATA"):
        read_paper_scan(paper_set)


@pytest.mark.parametrize("kind", ["ours", "compass"])
def test_our_networks_train_on_the_papers_files_too(kind, paper_set, tmp_path):
    weights = safetensors.torch.load(
        train_layering(kind, [paper_set], tmp_path, Budget(0, 2), Settings(), batch_size=2)
    )
    assert all(x.isfinite().all() for x in weights.values())
