import numpy as np
import pytest

from sartor_perception.window import Window


def pixel_centres(size):
    return (np.indices(size).T + 0.5).astype(np.float32)


@pytest.mark.parametrize(("step", "angle"), [(1.0, 0.0), (0.4, 0.5), (3.3, -1.0)])
def test_a_window_shows_the_photo_at_the_places_it_names(step, angle):
    window = Window(np.array([201.3, 148.0]), step, (30, 40), angle)
    places = window.to_photo(pixel_centres(window.size))
    np.testing.assert_allclose(window.cut(pixel_centres((400, 300))), places, atol=0.15)
    np.testing.assert_allclose(window.from_photo(places), pixel_centres(window.size), atol=1e-4)


def test_maps_move_between_windows_without_shifting():
    source, target = Window(np.array([50.0, 70.0]), 2.0, (60, 80)), Window(np.array([55.0, 61.5]), 1.7, (20, 30))
    moved = target.resample(source.to_photo(pixel_centres(source.size)).astype(np.float32), source)
    np.testing.assert_allclose(moved, target.to_photo(pixel_centres(target.size)), atol=0.1)
