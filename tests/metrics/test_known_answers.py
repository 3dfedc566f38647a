from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from harness import refused
from sartor.categories import Category
from sartor.errors import MissingModelError
from sartor.geometry.segments import segment_hits
from sartor.geometry.subdividing import subdivision
from sartor.layered_scan import LayeredScan
from sartor.metrics import lpips
from sartor.metrics.distances import alignment, chamfer
from sartor.metrics.images import cameras, normal_consistency, por_score, psnr, render
from sartor.metrics.outfits import outfit_scores
from sartor.metrics.penetration import penetration
from sartor.metrics.segmentation import confusion, layer_scores, scan_scores
from sartor.metrics.surfaces import Surface
from sartor.sample import sample_outfit
from sartor.strategies import STRATEGIES, strategy_labels

SQUARE = np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]), np.array([(0, 1, 2), (0, 2, 3)])


def ball(category, radius, centre=(0, 0, 0), colour=(128.0, 128, 128)):
    mesh = trimesh.creation.icosphere(5, radius)
    vertices = np.array(mesh.vertices) + centre
    return Surface(category, vertices, np.array(mesh.faces), colours=np.tile(colour, (len(vertices), 1)))


def test_chamfer_distance():
    small, large = (ball(Category.TOP, radius) for radius in (0.3, 0.32))
    assert chamfer((small.vertices, small.faces), (large.vertices, large.faces)) == pytest.approx(0.02, rel=0.01)
    # Half of each square lies on the other, and the rest is on average 0.5 from its edge.
    assert chamfer(SQUARE, (np.add(SQUARE[0], (1, 0, 0)), SQUARE[1])) == pytest.approx(0.25, rel=0.03)


@pytest.mark.parametrize("same_mesh", [True, False])
def test_alignment_undoes_a_similarity(body, same_mesh):
    vertices, fine = body.vertex_basis[0], subdivision(body.faces)
    moved = 1.3 * Rotation.from_euler("yx", (160, 8), degrees=True).apply(vertices) + (2, 1, -3)
    found = alignment((vertices, body.faces), (moved, body.faces) if same_mesh else (fine.linear @ moved, fine.faces))
    assert np.linalg.norm(found(vertices) - moved, axis=1).mean() < (1e-5 if same_mesh else 0.003)


def test_normal_consistency_of_a_tilted_plane():
    (camera,) = cameras(SQUARE[0], [0])
    tilted = Rotation.from_euler("y", 60, degrees=True).apply(3 * SQUARE[0])
    first, second = (render([Surface(Category.TOP, x, SQUARE[1])], camera) for x in (3 * SQUARE[0], tilted))
    assert normal_consistency(first, second) == pytest.approx(0.5, abs=1e-4)  # half the chord of 60°


def test_psnr_and_the_colours_that_it_compares():
    texture = np.array([[(255, 0, 0), (255, 0, 0)], [(0, 0, 255), (0, 0, 255)]], np.uint8)
    uv = (SQUARE[0][:, :2] * (0.5, -0.5) + 0.5)[SQUARE[1]]
    picture = render([Surface(Category.TOP, *SQUARE, uv, texture)], cameras(SQUARE[0], [0])[0]).colours
    np.testing.assert_allclose(picture[[2, 40, -40], 256], [(1, 1, 1), (1, 0, 0), (0, 0, 1)], atol=1e-6)
    assert psnr(picture, picture + 0.1) == pytest.approx(20)


def test_por_counts_cloth_left_on_the_body():
    def red_is_top(pixels):
        return np.where(pixels[..., 1] < 50, Category.TOP, Category.BODY).astype(np.uint8)

    body, top = ball(Category.BODY, 0.3), ball(Category.TOP, 0.32, colour=(255.0, 0, 0))
    painted = replace(body, colours=np.where(body.vertices[:, 1:2] > 0, top.colours, body.colours))
    assert por_score([body, top], red_is_top, views=2) == 0
    assert por_score([painted, top], red_is_top, views=2) == pytest.approx(0.5, abs=0.02)


def test_lpips_on_weights_whose_answer_is_known(tmp_path):
    """Each stage passes the three colours on, so black, below the mean in all, gives no feature at all."""
    with refused(MissingModelError, "MODEL_MISSING"):
        lpips.Lpips(tmp_path)
    network = {f"features.{k}.weight": torch.eye(3)[..., None, None] for k in (0, 3, 6, 8, 10)}
    network |= {f"features.{k}.bias": torch.zeros(3) for k in (0, 3, 6, 8, 10)}
    # Without padding's zeros the answer is exact, so each filter is as wide as AlexNet's, with one tap in the middle.
    for k, reach in ((0, 5), (3, 2), (6, 1), (8, 1), (10, 1)):
        network[f"features.{k}.weight"] = torch.nn.functional.pad(network[f"features.{k}.weight"], (reach,) * 4)
    channels = {f"lin{k}.model.1.weight": torch.tensor([1.0, 2, 3]).view(1, 3, 1, 1) for k in range(5)}
    for name, weights in zip(lpips.FILES, (network, channels), strict=True):
        torch.save(weights, tmp_path / name)
    red, green, black = (np.tile(colour, (64, 64, 1)) for colour in ((1.0, 0, 0), (0.0, 1, 0), (0.0, 0, 0)))
    distance = lpips.Lpips(tmp_path)
    assert [distance(red, x) for x in (red, black, green)] == pytest.approx([0, 5 * 1, 5 * (1 + 2)], abs=1e-4)


def test_penetration_of_overlapping_spheres():
    body, around = ball(Category.BODY, 0.2), ball(Category.TOP, 0.21)
    assert vars(penetration([body, around])) == {"inside_pct": 0, "crossing_pct": 0}
    assert penetration([body, ball(Category.TOP, 0.1995)]).inside_pct == 0  # within the tolerance
    # Equal spheres a radius apart each have a quarter inside the other, and meet in a circle of radius r sin 60°.
    assert penetration([body, ball(Category.TOP, 0.2, (0.2, 0, 0))]).inside_pct == pytest.approx(25, abs=1)
    crossing = penetration([body, ball(Category.TOP, 0.2, (1, 0, 0)), ball(Category.OUTER, 0.2, (1.2, 0, 0))])
    assert crossing.crossing_pct == pytest.approx(100 * np.sin(np.pi / 3) * 0.01 / 0.2, rel=0.1)


def test_segments_meet_the_faces_that_another_ray_caster_finds():
    mesh, random = trimesh.creation.torus(1, 0.4), np.random.default_rng(0)
    starts, ends = (3 * trimesh.unitize(random.normal(size=(300, 3))) for _ in range(2))
    hits = segment_hits(starts, ends, np.array(mesh.vertices), np.array(mesh.faces))
    face, ray = mesh.ray.intersects_id(starts, ends - starts, multiple_hits=True)
    assert len(ray) > 50
    assert sorted(zip(hits.segment, hits.face, strict=True)) == sorted(zip(ray, face, strict=True))
    assert hits.entering.mean() == 0.5


def test_iou_and_accuracy():
    scores = layer_scores(confusion(np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 2]), 4), "abcd")
    assert scores.iou == pytest.approx({"a": 3 / 4, "b": 1 / 3, "c": 0})
    assert (scores.miou, scores.macc, scores.allacc) == pytest.approx((13 / 36, 5 / 8, 4 / 6))


def layered(*rows, styles=None):
    layers = np.array([[*row, 255, 255][:3] for row in rows], np.uint8)
    return LayeredScan(np.zeros((len(rows), 3)), layers, layers[:, 0] == Category.BODY, styles or {})


def test_the_five_strategies():
    body, hair, top, pants = Category.BODY, Category.HAIR, Category.TOP, Category.PANTS
    scan = layered([body], [hair, top], [top, pants], [pants, top], [pants], styles={top: "tank top", pants: "shorts"})

    def named(strategy):
        rows = zip(STRATEGIES[strategy], strategy_labels(scan, strategy).T, strict=True)
        return [" ".join(layer.classes[label] for label in labels) for layer, labels in rows]

    on_body = "body no-body no-body no-body no-body"
    assert named(1) == ["other upper overlap overlap lower"]
    assert named(2) == [on_body, "other upper upper upper other", "other other lower lower lower"]
    assert named(3) == [on_body, "other upper upper lower lower", "other other hidden hidden other"]
    assert named(4) == [on_body, "other top top top other", "other other shorts shorts shorts"]
    assert named(5) == [on_body, "other top top shorts shorts", "other other shorts top other"]


def test_points_are_pooled_over_the_set_and_not_averaged_by_scan():
    top, pants = [Category.TOP], [Category.PANTS]
    scores = scan_scores([(layered(top, top, top), layered(top, top, top)), (layered(top), layered(pants))])
    assert scores["categories"]["visible"].iou == {"top": 0.75, "pants": 0}


def test_an_outfits_scores_ignore_its_place_and_size_and_see_its_cloth(body):
    truth = sample_outfit(body)
    black = [replace(x, texture=0 * x.texture) if x.category is Category.PANTS else x for x in truth.layers]
    result = replace(truth, layers=tuple(black), translation=truth.translation + 1).scaled(1.2)
    scores = outfit_scores(result, truth)["cloth"]
    assert scores["cd_cm"] < 0.01 and scores["nc"] < 1e-4 and 20 < scores["psnr_db"] < 30
    topless = replace(truth, layers=tuple(x for x in truth.layers if x.category is not Category.TOP))
    scores = outfit_scores(topless, truth)
    assert scores["cloth"]["cd_cm"] > 3 > scores["cloth_and_body"]["cd_cm"]
