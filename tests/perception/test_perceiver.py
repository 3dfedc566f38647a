"""Runs the real models, on real photos where SARTOR_TEST_DATA names them."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from harness import refused
from photo_files import SAVED_AS, encode, turned
from sartor.categories import CLOTH, Category
from sartor.errors import BadInputError
from sartor.formats.photo import Photo, read_photo
from sartor.observation import BACKGROUND, Observation
from sartor.options import Preset, ReconstructionOptions
from sartor.settings import Settings
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.network import OCCLUDER, SCENERY
from sartor_perception.perceiver import Perceiver

NOSE, LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_ANKLE = 0, 11, 12, 27


@pytest.fixture(scope="module")
def perceive():
    perceiver = Perceiver(Settings())
    return lambda photo, **options: perceiver.perceive(photo, ReconstructionOptions(Preset.PREVIEW, **options))


@pytest.fixture(scope="module")
def street():
    """Two photos that the parser was not trained on, each with the parser's class of every pixel."""
    if not os.environ.get("SARTOR_TEST_DATA"):
        pytest.skip("SARTOR_TEST_DATA is not set")
    data = LabelledPhotos(Path(os.environ["SARTOR_TEST_DATA"]) / "street" / "dev")
    return [(photo, data.allowed.argmax(axis=1)[styles]) for photo, styles in map(data.read, data.photos[:2])]


def under_labels(observation: Observation, image):
    """The image's pixel under each label."""
    left, top, right, _ = observation.box
    height, width = observation.labels.shape
    step = (right - left) / width
    rows, columns = ((start + (np.arange(n) + 0.5) * step).astype(int) for start, n in ((top, height), (left, width)))
    return image[np.ix_(rows, columns)]


def person_iou(observation, classes):
    truth = under_labels(observation, classes)
    seen, person = observation.labels[truth != OCCLUDER] < BACKGROUND, truth[truth != OCCLUDER] < SCENERY
    return (seen & person).sum() / (seen | person).sum()


@pytest.mark.parametrize("shape", [(600, 400, 3), (1, 1, 3), (3, 5000, 3)])
def test_a_photo_of_nobody_is_refused(perceive, shape):
    with pytest.raises(BadInputError) as refusal:
        perceive(Photo(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)))
    assert refusal.value.reason == "NO_PERSON"


def test_a_street_photo_is_labelled_and_posed(perceive, street):
    photo, classes = street[0]
    observation = perceive(photo)
    assert person_iou(observation, classes) > 0.9
    truth = under_labels(observation, classes)
    assert (observation.labels == truth)[np.isin(truth, CLOTH)].mean() > 0.8
    extent = observation.box[2:] - observation.box[:2]
    np.testing.assert_allclose(extent / extent.max() * 768, observation.labels.shape[::-1], atol=0.01)
    x, y = observation.keypoints[NOSE].astype(int)
    assert classes[y, x] in (Category.BODY, OCCLUDER)
    joints = observation.keypoints_3d
    assert joints[NOSE, 1] > 0 > joints[LEFT_ANKLE, 1]
    assert joints[LEFT_SHOULDER, 0] > joints[RIGHT_SHOULDER, 0]


def test_a_small_figure_in_a_wide_photo_is_found(perceive, street):
    photo, classes = street[0]
    room = ((900, 300), (2400, 700))
    wide = np.pad(photo.pixels, (*room, (0, 0)), mode="edge")
    assert person_iou(perceive(Photo(wide)), np.pad(classes, room, constant_values=SCENERY)) > 0.9


def test_people_are_chosen_by_prominence(perceive, street):
    (large, large_classes), (small, small_classes) = street
    size = (400, 600)
    below = (large.size[1] - size[1], 0)
    small_pixels = np.pad(cv2.resize(small.pixels, size, interpolation=cv2.INTER_AREA), (below, (0, 0), (0, 0)))
    small_classes = cv2.resize(small_classes.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    small_classes = np.pad(small_classes, (below, (0, 0)), constant_values=SCENERY)
    both = Photo(np.hstack([small_pixels, large.pixels]))
    first, second = (seen := perceive(both)).people
    assert second[2] <= size[0] <= first[0]
    assert person_iou(seen, np.hstack([np.full_like(small_classes, SCENERY), large_classes])) > 0.9
    assert person_iou(perceive(both, person=1), np.hstack([small_classes, np.full_like(large_classes, SCENERY)])) > 0.88
    with pytest.raises(BadInputError, match="no person 7"):
        perceive(both, person=7)


def test_transparent_pixels_are_never_the_person(perceive, street):
    photo, _ = street[0]
    alpha = np.full(photo.pixels.shape[:2], 255, np.uint8)
    alpha[600:] = 0
    observation = perceive(Photo(photo.pixels, alpha=alpha))
    assert (observation.labels[under_labels(observation, np.roll(alpha, 2, axis=0) | alpha) == 0] == BACKGROUND).all()


def test_a_cut_out_is_its_alpha_whatever_lies_under_it(perceive, street):
    photo, classes = street[0]
    alpha = 255 * cv2.dilate(
        (classes != SCENERY).astype(np.uint8), np.ones((5, 5))
    )  # not where the parser would draw it
    noise = np.random.default_rng(0).integers(0, 256, photo.pixels.shape, dtype=np.uint8)
    first, second = (
        perceive(
            read_photo(encode(Image.fromarray(np.dstack([np.where(alpha[..., None], photo.pixels, under), alpha]))))
        )
        for under in (photo.pixels, noise)
    )
    assert first.to_bytes() == second.to_bytes()
    assert ((first.labels != BACKGROUND) == (under_labels(first, alpha) > 0)).mean() > 0.997


def test_a_face_alone_is_refused(perceive, street):
    photo, _ = street[0]
    x, y = perceive(photo).keypoints[NOSE].astype(int)
    with refused(BadInputError, "FACE_ALONE"):
        perceive(Photo(cv2.resize(photo.pixels[y - 45 : y + 30, x - 35 : x + 35], None, fx=6, fy=6)))


FILES = SAVED_AS | {
    "on its side": lambda x: turned(x, 6),
    "48 megapixels": lambda x: encode(x.resize((10 * x.width + 160, round(x.height * (10 + 160 / x.width)))), "JPEG"),
    "grey": lambda x: encode(x.convert("L"), "JPEG"),
}


@pytest.fixture(scope="module")
def clean(perceive, street):
    return perceive(street[0][0])


@pytest.mark.parametrize("kind", FILES)
def test_a_photo_as_people_bring_it_is_seen_as_the_clean_one(perceive, street, clean, kind):
    seen = perceive(read_photo(FILES[kind](Image.fromarray(street[0][0].pixels))))
    zoom = clean.photo_size[0] / seen.photo_size[0]
    assert seen.worn == clean.worn
    assert np.abs(zoom * seen.body_keypoints - clean.body_keypoints)[:, :2].mean() < 3
    labels = cv2.resize(seen.labels, clean.labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    assert (labels == clean.labels).mean() > 0.96
