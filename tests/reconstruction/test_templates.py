from dataclasses import replace

import numpy as np
import pytest

from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.observation import UNKNOWN
from sartor.options import Preset, ReconstructionOptions
from sartor.outfit import Outfit
from sartor_templates.fitting import fit_templates
from sartor_templates.hands import pockets


def cuts(outfit):
    return {x.category: x.parameters for x in outfit.layers}


def test_the_fit_finds_the_cuts_and_the_body(truth, templates):
    assert [x.category for x in templates.layers] == [x.category for x in truth.layers]
    for category, name in ((Category.TOP, "hem"), (Category.TOP, "sleeve"), (Category.PANTS, "hem")):
        assert cuts(templates)[category][name] == pytest.approx(cuts(truth)[category][name], abs=0.03)
    error = templates.posed(templates.layers[0]) - truth.posed(truth.layers[0])
    assert np.linalg.norm(error - error.mean(0), axis=1).mean() < 0.025


def test_a_bag_does_not_shorten_what_it_hides(body, observation, truth):
    labels = observation.labels.copy()
    rows = np.flatnonzero((labels == Category.PANTS).any(1))
    labels[rows[len(rows) // 3] : rows[-10]] = UNKNOWN
    fitted = fit_templates(body, replace(observation, labels=labels), ReconstructionOptions(Preset.PREVIEW), "cpu")
    assert cuts(fitted)[Category.PANTS]["hem"] == pytest.approx(cuts(truth)[Category.PANTS]["hem"], abs=0.04)


def test_a_hand_that_shows_cloth_is_in_a_pocket(observation, truth):
    labels = observation.labels.copy()
    left_and_below = labels[len(labels) // 2 - 60 :, labels.shape[1] // 2 :]
    left_and_below[:] = Category.PANTS
    assert pockets(truth, observation) == {}
    assert pockets(truth, replace(observation, labels=labels)) == {"left": Category.PANTS}


def test_keeping_only_what_is_not_worn_is_refused(body, observation):
    with pytest.raises(BadInputError, match="wears no dress"):
        fit_templates(body, observation, ReconstructionOptions(only=(Category.DRESS,)), "cpu")


def test_templates_survive_the_trip_between_services(templates):
    copy = Outfit.from_bytes(templates.to_bytes())
    assert cuts(copy) == cuts(templates)
    for ours, theirs in zip(templates.layers, copy.layers, strict=True):
        np.testing.assert_array_equal(
            copy.camera.pixels(copy.posed(theirs)), templates.camera.pixels(templates.posed(ours))
        )


@pytest.mark.parametrize(("label", "parted"), [(UNKNOWN, False), (Category.BODY, True)])
def test_only_skin_parts_a_top_from_the_pants(body, observation, label, parted):
    labels = observation.labels.copy()
    waist = np.flatnonzero((labels == Category.PANTS).any(1))[0]
    band = labels[waist - len(labels) // 8 : waist + 10]
    band[np.isin(band, (Category.TOP, Category.PANTS))] = label
    fitted = cuts(
        fit_templates(body, replace(observation, labels=labels), ReconstructionOptions(Preset.PREVIEW), "cpu")
    )
    assert (fitted[Category.TOP]["hem"] > fitted[Category.PANTS]["rise"]) == parted
