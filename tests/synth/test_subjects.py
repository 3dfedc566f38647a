import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch

from sartor.body import pose
from sartor.body.base_layer import BASE_COLOUR
from sartor.body.model import KEYPOINT_JOINTS
from sartor.categories import CLOTH, Category
from sartor.garments.parameters import CUTS, EASES, style
from sartor.geometry.mesh import unit
from sartor.metrics.penetration import penetration
from sartor.metrics.surfaces import posed_surfaces
from sartor.observation import BACKGROUND
from sartor.synth.complexion import wears_base_layer
from sartor.synth.photos import photograph
from sartor.synth.stances import random_stance
from sartor.synth.subjects import make_subject
from sartor.synth.wardrobe import random_designs

OUTFITS = [random_designs(np.random.default_rng(seed)) for seed in range(400)]


def test_outfits_include_the_papers_nine_and_its_future_work():
    styles = [{design.category: style(design.category, design.values) for design in outfit} for outfit in OUTFITS]
    pairs = {(worn[Category.TOP], worn.get(Category.PANTS, "skirt")) for worn in styles if Category.TOP in worn}
    assert len(pairs) == 9
    orders = Counter(tuple(x.category.label for x in outfit if x.category in CLOTH) for outfit in OUTFITS)
    for order in (("dress",), ("dress", "outer"), ("top", "pants"), ("pants", "top"), ("top", "skirt", "outer")):
        assert orders[order] >= 5
    gaps = [x.values["gap_waist"] for outfit in OUTFITS for x in outfit if x.category is Category.OUTER]
    assert min(gaps) < 0 < max(gaps)


def test_recorded_parameters_are_ones_that_the_templates_can_take():
    for design in (design for outfit in OUTFITS for design in outfit):
        spans = CUTS[design.category] | EASES[design.category]
        assert all(spans[name].low <= design.values[name] <= spans[name].high for name in spans), design


def test_stances_are_varied_and_within_the_joints_limits():
    stances = [random_stance(np.random.default_rng(seed)) for seed in range(200)]
    for word in ("seated", "walking", "one leg", "crossed ankles", "arms crossed", "on hip", "at pocket"):
        assert sum(word in stance.name for stance in stances) >= 8
    angles = np.array([stance.angles for stance in stances])
    assert (angles >= pose.LOWEST.numpy() - 1e-6).all() and (angles <= pose.HIGHEST.numpy() + 1e-6).all()


def test_a_subject_stands_on_the_floor_with_its_layers_apart(subject):
    outfit = subject.outfit
    assert sum(layer.category in CLOTH for layer in outfit.layers) == 3
    assert min(outfit.posed(layer)[:, 1].min() for layer in outfit.layers) == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(pose.rotations(torch.from_numpy(subject.angles)), outfit.rotations, atol=1e-6)
    found = penetration(posed_surfaces(outfit))
    assert found.inside_pct + found.crossing_pct <= 0.1


def test_another_pose_keeps_the_person_and_the_clothes(body, subject):
    other = make_subject(body, subject.seed, pose_seed=1)
    assert np.abs(other.angles - subject.angles).max() > 0.1
    assert other.designs == subject.designs
    np.testing.assert_array_equal(other.outfit.layers[0].vertices, subject.outfit.layers[0].vertices)


def test_redyeing_changes_the_textures_alone(body, subject):
    before, after = (photograph(x, 0, (64, 96), background="white") for x in (subject, subject.redyed(body, 1)))
    np.testing.assert_array_equal(before.front_normals, after.front_normals)
    assert np.abs(before.image - after.image.astype(float))[before.alpha == 255].mean() > 10


def test_the_torso_and_hips_wear_the_base_layer(body, subject):
    x, y, z = body.vertex_basis[0].T
    intimate = (np.abs(x) < 0.12) & (((y > 0.79) & (y < 0.93)) | ((y > 1.19) & (y < 1.25) & (z > 0.09)))
    for outfit in OUTFITS[:10]:
        assert wears_base_layer(body, outfit)[intimate].all()
    uv = body.uv[intimate[body.faces].all(1)].mean(1)
    assert np.abs(subject.colours(np.zeros(len(uv), int), uv) - BASE_COLOUR).max() < 1


@pytest.mark.parametrize("yaw", [0, 100])
def test_a_photos_maps_agree_with_each_other(subject, yaw):
    photo = photograph(subject, 3, (256, 384), yaw, "white")
    person = photo.labels != BACKGROUND
    assert set(np.unique(photo.labels[person])) <= {layer.category for layer in subject.outfit.layers}
    assert ((photo.alpha > 127) != person).sum() < 0.03 * person.sum()
    assert not (person[[0, -1]].any() or person[:, [0, -1]].any())
    assert (photo.image[photo.alpha == 0] > 200).mean() > 0.99

    # The slope of the depth map gives the normals again, which pins down their axes.
    rows, columns = np.indices(person.shape) + 0.5
    rays = np.dstack([columns - 128, 192 - rows, np.full(person.shape, -photo.camera.focal)]) / photo.camera.focal
    down, right = np.gradient(rays * photo.depth[..., None], axis=(0, 1))
    assert np.median((unit(np.cross(down, right)) * photo.front_normals).sum(-1)[person]) > 0.97
    assert np.median(photo.back_normals[person][:, 2]) < -0.6
    assert np.corrcoef(photo.front_normals[person][:, 0], photo.back_normals[person][:, 0])[0, 1] > 0.3

    x, y, depth = photo.keypoints[[list(KEYPOINT_JOINTS).index(f"left_{x}") for x in ("hip", "knee", "shoulder")]].T
    behind_surface = depth - photo.depth[y.astype(int), x.astype(int)]
    assert ((behind_surface > 0) & (behind_surface < 0.4)).all()


def test_the_core_imports_nothing_that_a_bare_training_machine_lacks():
    absent = "{'anny', 'trimesh', 'pydantic', 'warp', 'grpc', 'transformers'}"
    script = f"import sys, sartor.synth.sets; sys.exit(', '.join({absent} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", script], check=True)
