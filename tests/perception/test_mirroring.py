import numpy as np

from sartor import estimate
from sartor.body.model import KEYPOINT
from sartor.categories import Category
from sartor.geometry.mesh import unit
from sartor_perception.parser import Parse
from sartor_perception.window import Window


def lines_of(points):
    return unit(points[estimate.ENDS] - points[estimate.STARTS]).ravel()


def random_parse():
    random = np.random.default_rng(0)
    shapes = (4, 6, 3), (len(Category),), (4, 6, 6), (4, 6, 1), (len(KEYPOINT), 3), (2, sum(estimate.SIZES))
    return Parse(Window(np.array([30.0, 20]), 2.0, (6, 4)), *(random.random(shape) for shape in shapes))


def test_mirrored_lines_are_those_of_the_mirrored_person():
    points, values = np.random.default_rng(0).normal(size=(len(KEYPOINT), 3)), np.zeros(sum(estimate.SIZES))
    values[: estimate.SIZES[0]] = lines_of(points)
    in_mirror = points[estimate.OPPOSITES] * (-1, 1, 1)
    np.testing.assert_allclose(estimate.mirrored(values)[: estimate.SIZES[0]], lines_of(in_mirror))


def test_a_mirror_swaps_sides_and_two_mirrors_change_nothing():
    parse = random_parse()
    once, twice = parse.mirrored(), parse.mirrored().mirrored()
    assert once.keypoints[KEYPOINT["left_knee"], 0] == 60 - parse.keypoints[KEYPOINT["right_knee"], 0]
    np.testing.assert_array_equal(once.normals[0, 0], parse.normals[0, -1] * (-1, 1, 1, -1, 1, 1))
    for name in ("probabilities", "normals", "depth", "keypoints", "estimate"):
        np.testing.assert_allclose(getattr(twice, name), getattr(parse, name))


def test_disagreement_raises_the_expected_error():
    parse = random_parse()
    other = parse.mirrored()
    np.testing.assert_allclose(parse.averaged(parse).keypoints, parse.keypoints)
    assert (parse.averaged(other).keypoints[:, 2] > np.maximum(parse.keypoints, other.keypoints)[:, 2]).all()
