from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from sartor.categories import Category
from sartor.layered_scan import NONE
from sartor.synth import scanner
from sartor.synth.scene import Scene


@pytest.fixture(scope="module")
def scan(subject):
    return scanner.scan(subject, 0, 10_000, noise=0.0)


def test_points_cover_the_person_but_not_the_soles(subject, scan):
    assert len(scan.points) == 10_000
    assert np.ptp(scan.points[:, 1]) > subject.outfit.height_m - 0.05
    assert min((scan.normals @ axis > 0.7).mean() for axis in ((1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1))) > 0.1
    assert not ((scan.points[:, 1] < 0.01) & (scan.normals[:, 1] < -0.95)).any()


def test_noise_has_the_spread_asked_for(subject, scan):
    noisy = scanner.scan(subject, 0, 10_000, noise=0.002)
    assert np.sqrt(((noisy.points - scan.points) ** 2).sum(1).mean()) == pytest.approx(0.002, rel=0.05)


def test_hidden_layers_are_near_and_in_order(subject, scan):
    outfit, rank = subject.outfit, np.full(256, -1)
    rank[[layer.category for layer in outfit.layers]] = range(len(outfit.layers))
    ranks = rank[scan.layers]
    assert ((np.diff(ranks) < 0) | (scan.layers[:, 1:] == NONE)).all()
    assert (scan.layers[:, :3] == (Category.OUTER, Category.TOP, Category.PANTS)).all(1).sum() > 50
    for layer in outfit.layers[1:]:
        distance, listed = KDTree(outfit.posed(layer)).query(scan.points)[0], (scan.layers == layer.category).any(1)
        assert distance[listed].max() < scanner.BENEATH + 0.02
        assert listed[distance < 0.002].mean() > 0.95
    assert scan.body[scan.layers[:, 0] == Category.BODY].all() and 0 < scan.body[scan.layers[:, 0] > 0].mean() < 0.8


def test_a_post_casts_one_shadow_for_the_camera_and_one_for_the_projector():
    square, faces = np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]), np.array([(0, 1, 2), (0, 2, 3)])
    post = square * (0.02, 0.3, 1) + (0, 0, 0.6)
    points = np.vstack([0.5 * square, post, 0.5 * square[[1, 2, 3, 0, 0, 0, 2]]])  # padded, for framing on every 7th
    normals = np.tile([0.0, 0, 1], (len(points), 1))
    wall = Scene(points, normals, np.vstack([faces, faces + 4]), np.zeros(len(points), int), np.zeros((4, 3, 2)), 4)

    def gaps(scene):
        seen = scanner._shot(scene, 0, 0, 0.01, np.random.default_rng(0))[0]
        across = np.sort(seen[(np.abs(seen[:, 1]) < 0.05) & (seen[:, 2] < 0.01), 0])
        return (np.diff(across) > 0.03).sum()

    assert (gaps(wall), gaps(replace(wall, own_faces=2))) == (2, 0)
