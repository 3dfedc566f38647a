"""The shipped networks, on a person whose layers are known."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from harness import refused
from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.layered_scan import NONE
from sartor.scan import Cloud, Scan
from sartor_layering.decision import decide

Z_UP_TURNED_ROUND = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])


@pytest.fixture(scope="module")
def layers(layerer):
    return lambda *arrays: layerer.read(Scan(Cloud(*arrays))).layered().layers


@pytest.fixture(scope="module")
def plain(layerer, scanned):
    return layerer.read(Scan(Cloud(scanned.points, scanned.normals))).layered()


def test_visible_and_hidden_layers_are_found(plain, scanned):
    covered = scanned.layers[:, 1] != NONE
    assert covered.mean() > 0.15
    assert (plain.layers[:, 0] == scanned.layers[:, 0]).mean() > 0.92
    assert (plain.layers[covered, 1] == scanned.layers[covered, 1]).mean() > 0.65
    assert (plain.layers[~covered, 1] == NONE).mean() > 0.85
    assert (plain.body == scanned.body).mean() > 0.8


@pytest.mark.parametrize(
    ("turn", "unit", "place"),
    [(Z_UP_TURNED_ROUND, 1000, 0), (Rotation.from_rotvec([1.0, -2.0, 0.4]).as_matrix(), 0.37, 5e5)],
    ids=["mm, Z up, turned round", "askew, unscaled and far away"],
)
def test_the_frame_and_unit_do_not_matter(layers, plain, turn, unit, place):
    moved = layers(unit * plain.points @ turn.T + place, plain.normals @ turn.T)
    assert (moved == plain.layers).all(1).mean() > 0.98


@pytest.mark.parametrize("kind", ["none", "inward", "unoriented", "zero"])
def test_normals_as_files_have_them(layers, plain, kind):
    signs = {"inward": -1, "unoriented": np.random.default_rng(0).choice((-1, 1), (len(plain.points), 1)), "zero": 0}
    found = layers(plain.points, plain.normals * signs[kind] if kind in signs else None)
    assert (found[:, 0] == plain.layers[:, 0]).mean() > 0.95


def test_a_sparse_cloud_with_colour(layers, scanned):
    found = layers(scanned.points[:5000], None, scanned.colours[:5000])
    assert (found[:, 0] == scanned.layers[:5000, 0]).mean() > 0.88


@pytest.mark.parametrize(("reach", "count"), [(0.35, 8000), (2.0, 200_000)])
def test_floor_specks_and_nan_are_none(layers, plain, reach, count):
    random, own = np.random.default_rng(0), len(plain.points)
    floor = random.uniform(-reach, reach, (count, 3)) * (1, 0.002 / reach, 1)
    strays = np.vstack([random.uniform(1, 9, (200, 3)), [[np.nan, 0, 0], [0, np.inf, 0]]])
    found = layers(100 * np.vstack([plain.points, floor, strays]) @ Z_UP_TURNED_ROUND)[:, 0]

    assert (found[:own] == plain.layers[:, 0]).mean() > 0.94
    assert (found[:own] == NONE).mean() < 0.002
    assert (found[own:-202] == NONE).mean() > 0.96
    assert (found[-202:] == NONE).all()


def test_a_mesh_is_labelled_at_its_vertices(layerer, person):
    body, scene = person.outfit.layers[0], person.scene
    outer = next(k for k, x in enumerate(person.outfit.layers) if x.category is Category.OUTER)
    skin = (scene.layer == 0) & np.pad(
        np.abs(body.vertices[:, 1] - 0.8) > 0.68, (0, len(scene.layer) - len(body.vertices))
    )
    faces = scene.faces[((scene.layer > 0) | skin)[scene.faces].all(1)]
    found = layerer.read(Scan(Cloud(scene.points), faces)).layered()

    assert np.array_equal(found.faces, faces)
    assert (found.layers[scene.layer == outer, 0] == Category.OUTER).mean() > 0.8


@pytest.mark.parametrize("thing", ["ball", "pillar", "chair", "cone", "head", "line", "one point"])
def test_what_is_not_a_person_is_refused(layers, scanned, thing):
    box = trimesh.creation.box
    legs = [box((0.04, 0.45, 0.04)).apply_translation((x, -0.22, z)) for x in (-0.2, 0.2) for z in (-0.2, 0.2)]
    shapes = {
        "ball": trimesh.creation.icosphere(),
        "cone": trimesh.creation.cone(0.4, 1.6),
        "pillar": trimesh.creation.capsule(1.4, 0.17),
        "chair": sum(legs, box((0.45, 0.04, 0.45)) + box((0.45, 0.5, 0.04)).apply_translation((0, 0.25, -0.2))),
    }
    clouds = {
        "head": scanned.points[scanned.points[:, 1] > scanned.points[:, 1].max() - 0.3],
        "line": np.linspace(0, 1, 9000)[:, None] * (1.0, 2, 3),
        "one point": np.ones((9000, 3)),
    }
    with refused(BadInputError, "NO_PERSON"):
        layers(
            clouds[thing]
            if thing in clouds
            else np.array(trimesh.sample.sample_surface(shapes[thing], 20_000, seed=0)[0])
        )


def test_no_finite_points(layers):
    with refused(BadInputError, "NO_POINTS"):
        layers(np.full((6000, 3), np.nan))


def logits(*runs):
    """From runs of a count and the logits that are not very low."""
    return np.vstack([np.tile([given.get(x, -9.0) for x in Category], (count, 1)) for count, given in runs])


def test_one_garment_gets_one_name():
    torn = logits((600, {Category.TOP: 0.4, Category.OUTER: 0}), (400, {Category.TOP: 0, Category.OUTER: 0.2}))
    sure = logits((600, {Category.TOP: 5, Category.OUTER: 0}), (400, {Category.TOP: 0, Category.OUTER: 5}))
    nothing = logits((1000, {}))
    assert decide(torn, nothing).order == [Category.TOP]
    assert decide(sure, nothing).order == [Category.TOP, Category.OUTER]


def test_the_order_is_the_one_that_most_points_show():
    top, pants, outer = Category.TOP, Category.PANTS, Category.OUTER
    visible = logits((300, {pants: 5}), (50, {top: 5}), (300, {outer: 5}))
    found = decide(visible, logits((300, {top: 5}), (50, {pants: 5}), (300, {pants: 5, top: 5})))
    assert found.order == [top, pants, outer]
    assert found.layers[[0, 300, 400]].tolist() == [[pants, top, NONE], [top, NONE, NONE], [outer, pants, top]]
