import numpy as np

from sartor.categories import Category
from sartor.observation import BACKGROUND, UNKNOWN
from sartor_perception.network import CLASSES, OCCLUDER, SCENERY
from sartor_perception.outfit import label_outfit, without_short_dress

BODY, HAIR, TOP, OUTER, PANTS, SKIRT, DRESS, SHOES, HOSIERY = Category
CHEST, HIPS, LEGS = np.s_[40:120, 20:100], np.s_[120:200, 20:100], np.s_[200:280, 20:100]


def label(*patches, unlikely=()):
    """Labels a bare figure over which each patch sets the probabilities of a region."""
    probabilities = np.zeros((300, 120, CLASSES), np.float32)
    for region, shares in [(np.s_[:, :], {SCENERY: 1}), (np.s_[10:280, 20:100], {BODY: 1}), *patches]:
        probabilities[region] = [shares.get(index, 0) for index in range(CLASSES)]
    return label_outfit(probabilities, -30.0 * np.isin(Category, unlikely))


def test_a_clear_outfit_is_kept_as_it_is():
    bag = np.s_[150:190, 80:115]
    labels = label((CHEST, {TOP: 1}), (HIPS, {PANTS: 1}), (bag, {OCCLUDER: 1}))
    assert set(np.unique(labels)) == {BODY, TOP, PANTS, BACKGROUND, UNKNOWN}
    assert (labels[CHEST] == TOP).all()
    assert (labels[bag] == UNKNOWN).all()


def test_a_garment_is_not_half_dress_and_half_top():
    left_chest = np.s_[40:120, 20:50]
    labels = label((CHEST, {DRESS: 0.7, TOP: 0.3}), (left_chest, {DRESS: 0.47, TOP: 0.53}), (HIPS, {DRESS: 1}))
    assert (labels[CHEST] == DRESS).all()


def test_a_skirt_and_a_dress_are_never_worn_together():
    labels = label((CHEST, {TOP: 1}), (HIPS, {SKIRT: 0.9, DRESS: 0.1}), (np.s_[120:200, 20:40], {DRESS: 1}))
    assert (labels[HIPS] == SKIRT).all()


def test_cloth_of_doubtful_kind_is_still_cloth():
    labels = label((CHEST, {TOP: 0.25, OUTER: 0.2, DRESS: 0.2, BODY: 0.35}), (HIPS, {PANTS: 1}))
    assert (labels[CHEST] == TOP).all()


def test_crumbs_join_the_garment_around_them():
    labels = label(
        (CHEST, {TOP: 1}),
        (HIPS, {PANTS: 1}),
        (np.s_[60:62, 50:52], {PANTS: 1}),
        (np.s_[80:86, 50:56], {HOSIERY: 0.9, TOP: 0.1}),
        (np.s_[100:110, 50:60], {OCCLUDER: 0.55, TOP: 0.45}),
    )
    assert (labels[CHEST] == TOP).all()


def test_no_garment_is_invented():
    assert set(np.unique(label((np.s_[100:105, 40:60], {TOP: 1})))) == {BODY, BACKGROUND}


def test_scraps_of_a_coat_on_a_dress_are_the_dress():
    labels = label((np.s_[40:200, 20:100], {DRESS: 1}), (np.s_[40:120, 50:60], {OUTER: 1}))
    assert (labels[CHEST] == DRESS).all()


def test_a_shirt_in_doubt_is_not_split_into_a_shirt_and_a_vest():
    right_chest = np.s_[40:120, 55:100]
    labels = label((CHEST, {TOP: 0.65, OUTER: 0.35}), (right_chest, {TOP: 0.4, OUTER: 0.6}), (HIPS, {PANTS: 1}))
    assert (labels[CHEST] == TOP).all()


def test_legs_between_leggings_and_tights_do_not_lengthen_a_dress():
    labels = label((np.s_[40:200, 20:100], {DRESS: 1}), (LEGS, {PANTS: 0.55, HOSIERY: 0.45}), unlikely=[PANTS])
    assert (labels[LEGS] == HOSIERY).all()


def test_a_dress_that_ends_above_the_thighs_is_a_top():
    labels = label((CHEST, {DRESS: 1}), (HIPS, {PANTS: 1}))
    assert (without_short_dress(labels, 150.0)[CHEST] == TOP).all()
    assert (without_short_dress(labels, 110.0)[CHEST] == DRESS).all()
