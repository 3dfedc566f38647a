"""SMPL+H as the body, from a file of its format. Most of these need `make install-smplh`."""

import pickle
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.body.loading import load_body
from sartor.body.model import HEIGHT, SHAPES
from sartor.body.rig import JOINT
from sartor.categories import Category
from sartor.errors import MissingModelError
from sartor.formats.glb import write_glb
from sartor.formats.glb_reader import read_glb
from sartor.garments.parameters import CROTCH, usual
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import face_normals, unit
from sartor.options import Preset, ReconstructionOptions
from sartor.rendering.rasteriser import rasterise
from sartor.settings import Settings
from sartor_templates.fitting import fit_templates
from sartor_templates.servicer import TemplatesServicer
from smplh_stand_in import BUMP_HEIGHT, from_bump, smplh_arrays

needs_smplx = pytest.mark.skipif(not find_spec("smplx"), reason="smplx is not installed")


@pytest.fixture(scope="module")
def arrays(body):
    return smplh_arrays(body)


@pytest.fixture(scope="module")
def settings(arrays, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smplh")
    np.savez(folder / "model.npz", **arrays)
    return Settings(cache=folder / "cache", smplh_model=folder / "model.npz")


@pytest.fixture(scope="module")
def smplh(settings):
    return TemplatesServicer(settings, embedded=True).load_models()


@pytest.fixture
def without_smplx(monkeypatch):
    for module in ("sartor.body.smplh_source", "sartor.body.smplh_file"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    for module in ("smplx", "smplx.joint_names"):
        monkeypatch.setitem(sys.modules, module, None)


@needs_smplx
def test_the_body_keeps_its_mesh_and_takes_our_rest_pose(smplh, arrays, body):
    assert (smplh.source, body.source) == ("smplh", "anny")
    np.testing.assert_array_equal(smplh.faces, arrays["f"])
    x, y, _ = smplh.vertex_basis[0].T
    assert (y.min(), y.max()) == pytest.approx((0, HEIGHT), abs=0.003)
    assert y[np.abs(x) < 0.005].min() == pytest.approx(CROTCH, abs=0.01)
    assert KDTree(body.vertex_basis[0]).query(smplh.vertex_basis[0])[0].max() < 0.025
    assert np.linalg.norm(smplh.joint_basis[0] - body.joint_basis[0], axis=1).max() < 0.04
    assert np.linalg.norm(smplh.keypoint_basis[0] - body.keypoint_basis[0], axis=1).max() < 0.04
    upper, lower = unit(np.diff(smplh.joint_basis[0, rig.limb("left_upper_arm")[:3]], axis=0))
    assert upper @ lower > np.cos(np.radians(1))
    assert smplh.weights[y < 0.04][:, [JOINT["left_foot"], JOINT["right_foot"]]].sum(1).min() > 0.9


@needs_smplx
def test_the_files_own_proportions_are_among_the_shapes(smplh, arrays):
    trunk_and_legs = rig.share(smplh.weights, "left_shoulder", "right_shoulder") == 0
    own = arrays["v_template"][:, 1]
    own = (own - own.min()) * HEIGHT / np.ptp(own)
    heights, own = smplh.vertex_basis[:, trunk_and_legs, 1], own[trunk_and_legs]
    shape = np.linalg.lstsq(heights[1:].T, own - heights[0], rcond=0.01)[0]
    assert np.abs(own - heights[0]).max() > 0.03
    assert np.abs(own - heights[0] - shape @ heights[1:]).mean() < 0.003
    assert np.linalg.norm(shape) < 3


@needs_smplx
def test_anatomy_is_smoothed_off_the_torso(smplh, arrays, body):
    def bulge(vertices, distance):
        return vertices[distance < 0.01, 2].max() - vertices[(distance > 0.025) & (distance < 0.04), 2].mean()

    plain, distance = bulge(body.vertex_basis[0], from_bump(body.vertex_basis[0])), from_bump(smplh.vertex_basis[0])
    in_file, in_body = (bulge(x, distance) - plain for x in (arrays["v_template"], smplh.vertex_basis[0]))
    assert in_file > 0.8 * BUMP_HEIGHT
    assert in_body < 0.5 * BUMP_HEIGHT


@needs_smplx
def test_the_atlas_gives_each_face_texels_of_its_own(smplh):
    assert 0 < smplh.uv.min() < smplh.uv.max() < 1
    corners = np.pad(smplh.uv.reshape(-1, 2), ((0, 0), (0, 1)))
    apart = np.arange(len(corners)).reshape(-1, 3)
    flat, true = (
        np.linalg.norm(face_normals(*mesh), axis=1) / 2
        for mesh in ((corners, apart), (smplh.vertex_basis[0], smplh.faces))
    )
    screen = torch.tensor(corners * 1024 + (0, 0, 1), dtype=torch.float32)
    covered = float((rasterise(screen, torch.from_numpy(apart), (1024, 1024)).face >= 0).float().mean())
    assert covered > max(0.3, 0.98 * flat.sum())
    assert true[flat / flat.sum() < 0.5 * true / true.sum()].sum() < 0.03 * true.sum()


@needs_smplx
def test_every_garment_can_be_made_on_it(smplh, body):
    ours, theirs = (Tailor(x, np.zeros(SHAPES)) for x in (body, smplh))
    for category in (Category.OUTER, Category.SKIRT, Category.DRESS, Category.HOSIERY):
        made, wanted = (x.cut(category, usual(category)).tight for x in (theirs, ours))
        assert max(KDTree(a).query(b)[0].max() for a, b in ((made, wanted), (wanted, made))) < 0.04


@needs_smplx
def test_an_outfit_is_fitted_on_it(smplh, observation, truth, labels_of):
    outfit = fit_templates(smplh, observation, ReconstructionOptions(Preset.PREVIEW), "cpu")
    drawn = labels_of(outfit)
    for category in (Category.TOP, Category.PANTS):
        ours, theirs = drawn == category, observation.labels == category
        assert (ours & theirs).sum() / (ours | theirs).sum() > 0.9
    delivered = read_glb(write_glb(outfit))
    assert [x.category for x in delivered.layers] == [x.category for x in truth.layers]
    assert delivered.layers[0].style == "smplh"


@needs_smplx
def test_the_cache_goes_by_the_files_contents(smplh, settings, tmp_path, without_smplx):
    copy = tmp_path / "renamed.npz"
    copy.write_bytes(settings.smplh_model.read_bytes())
    np.testing.assert_array_equal(load_body(settings.cache, copy).vertex_basis, smplh.vertex_basis)
    copy.write_bytes(b"another model")
    with pytest.raises(MissingModelError, match="smplx"):
        load_body(settings.cache, copy)


@needs_smplx
def test_a_pickle_is_read_too(arrays, tmp_path, capsys):
    from sartor.body.smplh_file import read_smplh

    path = tmp_path / "SMPLH_MALE.pkl"
    path.write_bytes(pickle.dumps(arrays | {"J_regressor": sparse.csc_matrix(arrays["J_regressor"])}))
    vertices = read_smplh(path)(torch.eye(16)[9:10]).vertices[0]
    np.testing.assert_allclose(vertices, arrays["v_template"] + arrays["shapedirs"][..., 9], atol=1e-5)
    assert not capsys.readouterr().out  # it would spoil `--json`


@needs_smplx
@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("empty.npz", b"", "EOFError"),
        ("notes.pkl", b"not a model", "UnpicklingError"),
        ("original.pkl", b"cchumpy.ch\nCh\n.", "chumpy"),
        ("motion.pkl", pickle.dumps({"poses": []}), "v_template"),
    ],
)
def test_a_bad_file_names_the_fix(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(MissingModelError, match=f"{cause}.*SARTOR_SMPLH_MODEL"):
        load_body(tmp_path, tmp_path / name)


@needs_smplx
def test_plain_smpl_is_refused(arrays, tmp_path):
    np.savez(tmp_path / "smpl.npz", **arrays | {"weights": arrays["weights"][:, :24], "posedirs": []})
    with pytest.raises(MissingModelError, match="24 joints"):
        load_body(tmp_path, tmp_path / "smpl.npz")


def test_a_missing_file_names_the_setting(tmp_path):
    with pytest.raises(MissingModelError, match="SARTOR_SMPLH_MODEL"):
        load_body(tmp_path, tmp_path / "absent.npz")


def test_a_missing_package_names_the_extra(tmp_path, without_smplx):
    (tmp_path / "model.npz").touch()
    with pytest.raises(MissingModelError, match=r"pip install 'sartor\[smplh\]'"):
        load_body(tmp_path, tmp_path / "model.npz")
