import numpy as np
import pytest
import trimesh

from sartor.body.model import HEIGHT, SHAPES, shaped
from sartor.categories import CLOTH, Category
from sartor.garments.parameters import CUTS, EASES, usual
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import rim_loops


@pytest.fixture(scope="module")
def tailor(body):
    return Tailor(body, np.random.default_rng(0).normal(size=SHAPES))


def test_every_shape_has_the_standard_height_and_stands_on_the_floor(body):
    for shape in np.random.default_rng(1).normal(size=(5, SHAPES)):
        heights = shaped(body.vertex_basis, shape)[:, 1]
        assert (heights.min(), heights.max()) == pytest.approx((0, HEIGHT), abs=0.005)


@pytest.mark.parametrize("category", CLOTH, ids=lambda category: category.label)
def test_any_cut_is_one_open_sheet(tailor, category):
    random = np.random.default_rng(category)
    for _ in range(12):
        values = {name: random.uniform(x.low, x.high) for name, x in (CUTS[category] | EASES[category]).items()}
        layer = tailor.garment(category, values)
        mesh = trimesh.Trimesh(layer.vertices, layer.faces, process=False)
        rims = rim_loops(layer.faces)
        assert mesh.body_count == 1 and mesh.is_winding_consistent, values
        assert np.bincount(mesh.edges_unique_inverse).max() == 2, values
        assert 1 <= len(rims) <= 4 and min(np.ptp(layer.vertices[rim], axis=0).max() for rim in rims) > 0.03, values
        assert (layer.weights > 0).sum(1).max() <= 4
        np.testing.assert_allclose(layer.weights.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("category", "values", "openings"),
    [
        (Category.SKIRT, {"hem": 0.2}, 2),
        (Category.PANTS, {}, 3),
        (Category.TOP, {"sleeve": -0.05, "neck_depth": 0.15, "neck_width": 0.115}, 4),
        (Category.DRESS, {"strapless": 1.0}, 2),
        (Category.OUTER, {}, 3),
        (Category.OUTER, {"gap_waist": -0.03}, 4),
    ],
)
def test_openings(tailor, category, values, openings):
    assert len(rim_loops(tailor.garment(category, values).faces)) == openings


def test_a_narrow_slit_leaves_no_hole(tailor):
    for gap in np.linspace(0.002, 0.012, 11):
        values = {"hem": 0.49, "gap_waist": -0.06, "gap_hip": gap, "gap_knee": gap}
        assert len(rim_loops(tailor.cut(Category.OUTER, usual(Category.OUTER) | values).faces)) == 4, gap


def test_a_skirt_spans_the_gap_between_the_legs(tailor):
    x, y, z = tailor.garment(Category.SKIRT, {"hem": 0.3, "flare": 0.0}).vertices.T
    assert np.abs(z[(np.abs(x) < 0.03) & (y < 0.7)] - 0.02).min() > 0.05
