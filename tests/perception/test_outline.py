import numpy as np

from sartor.categories import Category
from sartor_perception.network import CLASSES, SCENERY
from sartor_perception.outline import snapped


def seen_up_to(column, doubt):
    probabilities = np.zeros((40, 60, CLASSES), np.float32)
    probabilities[..., Category.TOP] = np.where(np.arange(60) < column, 1 - doubt, doubt)
    probabilities[..., SCENERY] = 1 - probabilities[..., Category.TOP]
    return probabilities


def test_the_outline_moves_to_the_photos_edge_but_not_where_nobody_can_be():
    pixels = np.where(np.arange(60)[:, None] < 30, np.uint8([200, 40, 40]), np.uint8([90, 120, 90]))[None].repeat(40, 0)
    for column, doubt, expected in ((28, 0.05, 30), (32, 0.05, 30), (28, 0, 28)):
        result = snapped(seen_up_to(column, doubt), pixels)
        assert ((result[..., Category.TOP] > 0.5).sum(1) == expected).all()
        np.testing.assert_allclose(result.sum(2), 1, atol=1e-5)
