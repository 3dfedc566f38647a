import re
from dataclasses import replace

import numpy as np
import pytest

from sartor.body.base_layer import BASE_COLOUR, covered
from sartor.guidance import prompts, skeleton
from sartor.guidance.shots import Shots
from sartor.images import sample
from sartor.rendering.camera import Camera
from sartor.sample import sample_outfit
from sartor_guidance.training.captions import permitted

# OpenPose's COCO order, and the colour that ControlNet's annotator gives each keypoint.
OPENPOSE = {
    "nose": (255, 0, 0), "neck": (255, 85, 0),
    "right_shoulder": (255, 170, 0), "right_elbow": (255, 255, 0), "right_wrist": (170, 255, 0),
    "left_shoulder": (85, 255, 0), "left_elbow": (0, 255, 0), "left_wrist": (0, 255, 85),
    "right_hip": (0, 255, 170), "right_knee": (0, 255, 255), "right_ankle": (0, 170, 255),
    "left_hip": (0, 85, 255), "left_knee": (0, 0, 255), "left_ankle": (85, 0, 255),
    "right_eye": (170, 0, 255), "left_eye": (255, 0, 255), "right_ear": (255, 0, 170), "left_ear": (255, 0, 85),
}  # fmt: skip


@pytest.fixture(scope="module")
def outfit(body):
    return sample_outfit(body)


def seen_from(outfit, yaw):
    figure, camera = skeleton.Skeleton(outfit), Camera.orbiting(outfit.posed(outfit.layers[0]), yaw, (512, 512))
    return figure.drawn(camera), dict(zip(skeleton.KEYPOINTS, camera.pixels(figure.points)[:, :2], strict=True))


def test_keypoints_have_openposes_order_and_colours():
    assert list(zip(skeleton.KEYPOINTS, skeleton.COLOURS, strict=True)) == list(OPENPOSE.items())


@pytest.mark.parametrize(
    ("start", "end", "colour"),
    [
        ("neck", "right_shoulder", (153, 0, 0)),
        ("neck", "left_shoulder", (153, 51, 0)),
        ("right_elbow", "right_wrist", (153, 153, 0)),
        ("left_shoulder", "left_elbow", (102, 153, 0)),
        ("neck", "right_hip", (0, 153, 0)),
        ("right_knee", "right_ankle", (0, 153, 102)),
        ("neck", "left_hip", (0, 153, 153)),
        ("left_hip", "left_knee", (0, 102, 153)),
        ("neck", "nose", (0, 0, 153)),
    ],
)
def test_limbs_have_the_annotators_colours(outfit, start, end, colour):
    picture, pixels = seen_from(outfit, 0)
    x, y = ((pixels[start] + pixels[end]) / 2).astype(int)
    assert tuple(picture[y, x]) == colour


def test_right_is_the_figures_own_and_a_back_has_no_face(outfit):
    (front, pixels), (back, _) = seen_from(outfit, 0), seen_from(outfit, 180)
    assert all(pixels[name][0] < pixels[name.replace("right", "left")][0] for name in OPENPOSE if "right" in name)
    assert pixels["left_eye"][1] < pixels["nose"][1] < pixels["neck"][1]
    assert [(picture == (0, 0, 153)).all(2).any() for picture in (front, back)] == [True, False]


def test_cameras_are_the_papers(outfit):
    shots, random, height = (
        Shots(outfit, 16, normals=True),
        np.random.default_rng(0),
        np.ptp(outfit.posed(outfit.layers[0])[:, 1]),
    )
    taken = [shots.human(random, dressed=True) for _ in range(150)]
    for close, distances, pitch, yaw in ((False, (0.7, 1.3), 30, 180), (True, (0.3, 0.4), 90, 90)):
        own = [shot for shot in taken if ("close-up" in shot.prompt) == close]
        distance = np.array([np.sqrt(x.pixel_area) * x.camera.focal / height for x in own])
        elevation = np.degrees(np.arcsin([x.camera.to_world[1, 2] for x in own]))
        assert (distance.min(), distance.max()) == pytest.approx(distances, rel=0.05)
        assert (np.abs(elevation).max(), max(abs(x.yaw) for x in own)) == pytest.approx((pitch, yaw), rel=0.1)


def test_every_prompt_of_a_person_asks_for_clothes(outfit):
    shots, random = Shots(outfit, 16, normals=True), np.random.default_rng(0)
    for dressed in (True, False) * 10:
        assert re.search("clothed person wearing|opaque grey bodysuit", shots.human(random, dressed=dressed).prompt)
    assert prompts.person(outfit.layers[:1], coloured=False) == prompts.MANNEQUIN


def test_a_garment_is_named_by_its_colour(outfit):
    top, stripes = replace(outfit.layers[1], style="coat"), np.zeros((64, 64, 3), np.uint8)
    stripes[np.arange(64) % 8 < 3] = 255
    assert (
        prompts.garment(replace(top, texture=np.full((8, 8, 3), (200, 30, 30), np.uint8)), coloured=True) == "red coat"
    )
    assert prompts.garment(replace(top, texture=stripes), coloured=True) == "patterned black coat"


@pytest.mark.parametrize("caption", ["a shirtless man", "a Nude dress", "a woman's bare torso", "a girl in a top", ""])
def test_captions_of_people_are_dropped(caption):
    assert permitted(caption) is None
    assert permitted("a brown bomber jacket with many buttons")


def test_the_priors_see_the_base_layer_even_where_the_photo_showed_skin(outfit):
    body = covered(replace(outfit.layers[0], texture=np.full((512, 512, 3), (220, 160, 130), np.uint8)))
    (x, y, _), colours = (
        body.vertices[body.faces].mean(1).T,
        sample(body.texture.astype(np.float32), body.uv.mean(1) * 512),
    )
    assert np.abs(colours[(y > 0.76) & (y < 1.3) & (np.abs(x) < 0.13)] - BASE_COLOUR).max() < 1
    assert (colours[y < 0.6, 0] > 200).all()
