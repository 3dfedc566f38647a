from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from harness import refused
from sartor.body.base_layer import BASE_COLOUR, base_layer
from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.glb import write_glb
from sartor.formats.glb_reader import read_glb
from sartor.images import sample
from sartor.metrics.penetration import penetration
from sartor.metrics.surfaces import posed_surfaces
from sartor_fitting.dressing import tried_on
from sartor_fitting.measuring import measured
from sartor_fitting.wardrobe import chosen, taken


def wearing(person, source, *categories, tuck=False):
    return tried_on(person, [taken(source, categories)], tuck)


def labels(layers):
    return " ".join(x.category.label for x in layers)


def layer_of(outfit, category):
    return next(x for x in outfit.layers if x.category is category)


def assert_clear(outfit):
    at_rest = [replace(x, vertices=y.vertices) for x, y in zip(posed_surfaces(outfit), outfit.layers, strict=True)]
    for found in map(penetration, (posed_surfaces(outfit), at_rest)):
        assert found.inside_pct < 0.2
        assert found.crossing_pct < 0.2


def test_a_wide_dress_goes_under_a_coat_on_another_build_in_another_pose(in_coat, in_dress):
    outfit = wearing(in_coat, in_dress, Category.DRESS)

    assert labels(outfit.layers) == "body shoes dress outer"
    assert_clear(outfit)


def test_a_garment_keeps_its_texture_length_and_looseness(in_coat, in_dress):
    outfit = wearing(replace(in_coat, layers=in_coat.layers[:-1]), in_dress, Category.DRESS)
    pairs = [(x.layers[0], layer_of(x, Category.DRESS)) for x in (in_dress, outfit)]
    hems = [dress.vertices[:, 1].min() / np.ptp(body.vertices[:, 1]) for body, dress in pairs]
    gaps = [KDTree(body.vertices).query(dress.vertices)[0] for body, dress in pairs]

    assert np.array_equal(pairs[0][1].texture, pairs[1][1].texture)
    assert np.array_equal(pairs[0][1].uv, pairs[1][1].uv)
    assert hems[1] == pytest.approx(hems[0], abs=0.015)
    assert np.abs(gaps[1] - gaps[0]).mean() < 0.008
    assert_clear(outfit)


@pytest.mark.parametrize("category", [Category.TOP, Category.OUTER, Category.PANTS])
def test_ones_own_garment_stays_where_it_was(in_coat, category):
    outfit = wearing(in_coat, read_glb(write_glb(in_coat)), category)
    moves = outfit.posed(layer_of(outfit, category)) - in_coat.posed(layer_of(in_coat, category))

    assert labels(outfit.layers) == labels(in_coat.layers)
    assert np.linalg.norm(moves, axis=1).mean() < 0.002


def test_a_short_top_in_place_of_a_dress_shows_the_base_layer(in_dress, in_short_top):
    outfit = read_glb(write_glb(wearing(in_dress, in_short_top, Category.TOP)))
    body, top = outfit.layers[0], layer_of(outfit, Category.TOP)
    torso = (base_layer(body)[body.faces] > 0.005).all(1)
    colours = sample(body.texture.astype(np.float32), body.uv.mean(1) * len(body.texture))
    bared = torso & (body.vertices[body.faces, 1].max(1) < top.vertices[:, 1].min())

    assert labels(outfit.layers) == "body shoes top hair"
    assert bared.sum() > 500
    assert np.abs(colours[torso] - BASE_COLOUR).max() < 30
    assert np.abs(colours[~torso] - BASE_COLOUR).mean() > 30


def test_a_top_is_tucked_in_on_request(in_short_top, in_coat):
    loose, tucked = (wearing(in_short_top, in_coat, Category.TOP, tuck=tuck) for tuck in (False, True))

    assert (labels(loose.layers), labels(tucked.layers)) == ("body skirt top", "body top skirt")
    assert_clear(loose)
    assert_clear(tucked)


def test_what_replaces_what(in_coat, in_dress, in_short_top):
    def after(person, *batches):
        return labels(chosen(person, [taken(source, categories) for source, *categories in batches], tuck=False))

    assert after(in_dress, [in_coat]) == "shoes pants top outer hair"
    assert after(in_coat, [in_short_top, Category.SKIRT]) == "shoes skirt top outer"
    assert after(in_short_top, [in_dress, Category.DRESS], [in_coat, Category.PANTS]) == "pants"
    with refused(BadInputError, "CATEGORY_NOT_WORN"):
        taken(in_dress, [Category.OUTER])
    with refused(BadInputError, "INVALID_OPTION"):
        taken(in_dress, [Category.BODY])


def test_measurements_are_a_tapes(in_coat):
    found = measured(in_coat)
    pants = layer_of(in_coat, Category.PANTS)
    wider = measured(
        replace(in_coat, layers=(in_coat.layers[0], replace(pants, vertices=pants.vertices * (1.1, 1, 1.1))))
    )
    eases = [x.garments[Category.PANTS]["hip_ease"] for x in (found, wider)]

    assert found.body["height"] == pytest.approx(1.7 * 1.08, abs=0.005)
    assert 0.6 < found.body["waist"] < min(found.body["chest"], found.body["hip"]) < 1.25
    assert 0.43 < found.body["inseam"] / found.body["height"] < 0.51
    assert eases[1] - eases[0] == pytest.approx(0.1 * (found.body["hip"] + eases[0]), rel=0.01)
    assert 0.02 < found.garments[Category.TOP]["chest_ease"] < found.garments[Category.OUTER]["chest_ease"] < 0.25
    assert "chest_ease" not in found.garments[Category.PANTS]
    assert -0.15 < found.garments[Category.PANTS]["inseam_ease"] < -0.05
