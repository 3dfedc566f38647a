"""A dressed template figure, to try the product on without a photo of anyone."""

from dataclasses import replace

import numpy as np
from PIL import Image

from sartor.body import pose
from sartor.body.model import SHAPES, BodyModel, shaped
from sartor.categories import Category
from sartor.contact.resolving import untangled
from sartor.garments.tailor import Tailor
from sartor.outfit import Layer, Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.pictures import picture

GARMENTS = {
    Category.SHOES: {},
    Category.PANTS: {"drape": 0.5},
    Category.TOP: {"neck_depth": 0.02, "hem": 0.9},
    Category.HAIR: {},
}
COLOURS = {
    Category.BODY: (214, 165, 135),
    Category.SHOES: (70, 45, 30),
    Category.PANTS: (52, 74, 118),
    Category.TOP: (190, 52, 48),
    Category.HAIR: (58, 40, 28),
}
SIZE = (640, 960)


def sample_outfit(body: BodyModel) -> Outfit:
    shape = np.zeros(SHAPES)
    tailor = Tailor(body, shape)
    layers = (tailor.bare(), *(tailor.garment(category, values) for category, values in GARMENTS.items()))
    camera = Camera.orbiting(1.08 * layers[0].vertices * (0.5, 1, 1) - (0, 0.07, 0), 8, SIZE, distance=3.2)
    joints, rotations = shaped(body.joint_basis, shape), pose.rotations(pose.USUAL).numpy()
    return untangled(Outfit(tuple(map(_dyed, layers)), joints, rotations, np.zeros(3), camera)).grounded()


def sample_photo(body: BodyModel) -> Image.Image:
    outfit = sample_outfit(body)
    return picture(outfit.layers, [outfit.posed(x) for x in outfit.layers], outfit.camera, ambient=0.45, backdrop=225)


def _dyed(layer: Layer) -> Layer:
    texture = np.full((256, 256, 3), COLOURS[layer.category], np.uint8)
    if layer.category is Category.TOP:
        texture[np.arange(256) % 10 < 4] = (238, 232, 220)
    return replace(layer, texture=texture)
