from dataclasses import replace

import numpy as np
import pytest

from sartor.body.base_layer import BASE_COLOUR
from sartor.categories import Category
from sartor.images import sample
from sartor.observation import BACKGROUND
from sartor.options import Preset, ReconstructionOptions
from sartor.sample import COLOURS
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.texture.baking import baked
from sartor_reconstruction.texture.projection import Projector
from sartor_templates.fitting import fit_templates


@pytest.fixture(scope="module")
def run(reconstructor):
    return lambda observation, templates, **options: reconstructor.reconstruct(
        PhotoEvidence(observation), templates, ReconstructionOptions(Preset.PREVIEW, **options)
    )


def face_colours(layer):
    """Where each face is at rest, and its colour."""
    texels = layer.uv.mean(1) * len(layer.texture)
    return layer.vertices[layer.faces].mean(1).T, sample(layer.texture.astype(np.float32), texels)


def near(colours, colour, within=25):
    return np.abs(colours - colour).max(1) < within


def layer_of(outfit, category):
    return next(layer for layer in outfit.layers if layer.category is category)


@pytest.fixture(scope="module")
def outfit(run, observation, templates):
    return run(observation, templates)


def test_reconstruction_improves_on_the_templates(reconstructor, templates, observation, labels_of):
    outfit = reconstructor.reconstruct(PhotoEvidence(observation), templates, ReconstructionOptions())
    before, after = ((labels_of(x) != observation.labels).sum() for x in (templates, outfit))
    assert after < 0.85 * before
    assert after < 0.06 * (observation.labels != BACKGROUND).sum()


def test_a_clothed_torso_is_all_base_layer_and_limbs_are_skin(outfit):
    (x, y, _), colours = face_colours(outfit.layers[0])
    assert near(colours[(y > 0.76) & (y < 1.3) & (np.abs(x) < np.where(y > 1.1, 0.13, 0.25))], BASE_COLOUR, 2).all()
    assert near(colours[y < 0.6], COLOURS[Category.BODY]).all()


def test_skin_labels_over_a_garment_do_not_undress_the_body(observation, outfit):
    all_skin = np.where(observation.labels == BACKGROUND, BACKGROUND, Category.BODY).astype(np.uint8)
    projector = Projector(replace(observation, labels=all_skin), outfit)
    body = outfit.layers[0]
    (x, y, _), colours = face_colours(baked(body, projector, np.random.default_rng(0)))
    assert near(colours[(y > 0.76) & (y < 1.3) & (np.abs(x) < 0.12)], BASE_COLOUR, 2).all()


def test_a_bare_midriff_shows_only_where_the_photo_does(photo, observation, outfit):
    labels = np.where(observation.labels == Category.TOP, Category.BODY, observation.labels).astype(np.uint8)
    pixels = np.where((labels == Category.BODY)[..., None], COLOURS[Category.BODY], photo.pixels).astype(np.uint8)
    topless = replace(outfit, layers=tuple(x for x in outfit.layers if x.category is not Category.TOP))
    projector, body = (
        Projector(replace(observation, labels=labels, picture=pixels), topless),
        outfit.layers[0],
    )
    (x, y, z), colours = face_colours(baked(body, projector, np.random.default_rng(0)))
    midriff = (y > 1.06) & (y < 1.15) & (np.abs(x) < 0.06)
    assert near(colours[midriff & (z > 0)], COLOURS[Category.BODY]).all()
    assert near(colours[midriff & (z < 0)], BASE_COLOUR, 2).all()


def test_garments_carry_no_skin_and_no_background(outfit):
    _, colours = face_colours(layer_of(outfit, Category.PANTS))
    assert near(colours, COLOURS[Category.PANTS], 45).mean() > 0.99
    assert not near(colours, COLOURS[Category.BODY], 50).any()


def test_stripes_carry_on_round_the_back(outfit):
    (x, _, z), colours = face_colours(layer_of(outfit, Category.TOP))
    trunk = np.abs(x) < 0.12
    assert colours[trunk & (z < -0.03), 1].std() > 0.6 * colours[trunk & (z > 0.06), 1].std() > 25


def test_the_face_is_not_repeated_on_the_back_of_the_head(photo, observation, outfit):
    marked = photo.pixels.copy()
    marked[: len(marked) // 7] = (0, 255, 0)
    body, projector = outfit.layers[0], Projector(replace(observation, picture=marked), outfit)
    (_, y, z), colours = face_colours(baked(body, projector, np.random.default_rng(0)))
    green = colours[:, 1] > colours[:, 0]
    assert green[(y > 1.58) & (z > 0.13)].mean() > 0.5
    assert not green[(y > 1.58) & (z < -0.01)].any()


def test_height_and_only(run, observation, templates):
    outfit = run(observation, templates, height_m=1.85, only=(Category.TOP,))
    assert [layer.category for layer in outfit.layers] == [Category.BODY, Category.TOP]
    assert outfit.height_m == pytest.approx(1.85)
    assert outfit.posed(outfit.layers[0])[:, 1].min() == pytest.approx(0, abs=1e-4)
    (x, y, _), colours = face_colours(outfit.layers[0])
    assert near(colours[(y > 0.85) & (y < 1.3) & (np.abs(x) < 0.12)], BASE_COLOUR, 2).all()


def test_a_crop_at_the_waist_gives_a_whole_figure_and_says_what_was_guessed(run, body, observation):
    rows = np.flatnonzero((observation.labels == Category.PANTS).any(1))[0] - 20
    width = observation.photo_size[0]
    cropped = replace(
        observation,
        photo_size=np.array([width, rows]),
        box=np.array([0.0, 0, width, rows]),
        labels=observation.labels[:rows],
        picture=observation.picture[:rows],
    )
    templates = fit_templates(body, cropped, ReconstructionOptions(Preset.PREVIEW), "cpu")
    outfit = run(cropped, templates)
    assert {x.category for x in outfit.layers[1:] if x.guessed} - {Category.HAIR} == {Category.PANTS, Category.SHOES}
    assert np.ptp(outfit.posed(outfit.layers[0])[:, 1]) == pytest.approx(1.7, abs=0.05)
