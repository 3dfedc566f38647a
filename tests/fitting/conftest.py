"""Two people of different builds and poses, in template clothes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sartor.body import pose
from sartor.body.base_layer import covered
from sartor.body.model import SHAPES, shaped
from sartor.body.rig import JOINT
from sartor.categories import Category
from sartor.contact.resolving import untangled
from sartor.garments.tailor import Tailor
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera

SKIN = (224, 172, 140)


def dressed(body, build, stride, garments):
    shape, angles = np.zeros(SHAPES), pose.USUAL.clone()
    shape[: len(build)] = build
    angles[JOINT["left_upper_leg"], 0], angles[JOINT["right_upper_leg"], 0] = -stride, stride
    angles[[JOINT["left_upper_arm"], JOINT["right_upper_arm"]], 2] += 0.1
    tailor, random = Tailor(body, shape), np.random.default_rng(0)
    layers = [covered(replace(tailor.bare(), texture=np.full((256, 256, 3), SKIN, np.uint8)))]
    for category, values in garments.items():
        stripes = (random.uniform(60, 200, 3) + 40 * np.sin(np.arange(256) / 2)[:, None, None]).repeat(256, 1)
        layers.append(replace(tailor.garment(category, values), texture=stripes.astype(np.uint8)))
    rotations, camera = (
        pose.rotations(torch.as_tensor(angles)).numpy(),
        Camera.orbiting(layers[0].vertices, 0, (64, 96)),
    )
    return untangled(Outfit(tuple(layers), shaped(body.joint_basis, shape), rotations, np.zeros(3), camera)).grounded()


@pytest.fixture(scope="session")
def in_dress(body):
    garments = {Category.SHOES: {}, Category.DRESS: {"hem": 0.3, "flare": 0.2}, Category.HAIR: {}}
    return dressed(body, (1.2, -1.0, 0.5), 0.0, garments).scaled(0.94)


@pytest.fixture(scope="session")
def in_coat(body):
    garments = {Category.SHOES: {}, Category.PANTS: {}, Category.TOP: {"hem": 0.88}, Category.OUTER: {"hem": 0.55}}
    return dressed(body, (-1.2, 1.0, -0.5), 0.25, garments).scaled(1.08)


@pytest.fixture(scope="session")
def in_short_top(body):
    return dressed(body, (), 0.0, {Category.SKIRT: {}, Category.TOP: {"hem": 1.15, "sleeve": -0.03}})
