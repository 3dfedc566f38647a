"""Nobody is undressed: wherever the input shows no skin on the torso and hips, they wear this plain layer."""

from dataclasses import replace

import numpy as np

from sartor.body import rig
from sartor.body.model import HEIGHT
from sartor.geometry.mesh import Scalars
from sartor.outfit import Layer

BASE_COLOUR = np.array([112.0, 116.0, 124.0], np.float32)
LEG_HEM, NECKBAND = 0.72, 1.425  # at the standard height


def base_layer(body: Layer) -> Scalars:
    """For each vertex of the body, a field that is positive on the torso and hips."""
    _, y, z = (body.vertices * HEIGHT / np.ptp(body.vertices[:, 1])).T
    limbs = rig.share(body.weights, "left_upper_arm", "right_upper_arm", "head")
    return np.min([y - LEG_HEM, NECKBAND - y - 0.45 * (z - 0.035), 0.1 * (0.6 - limbs)], 0)


def covered(body: Layer) -> Layer:
    """The textured body with the base layer all over its torso and hips, whatever the input showed there."""
    import cv2  # the optimisation core needs only the rest of this module

    assert body.texture is not None
    corners = np.round(body.uv[(base_layer(body)[body.faces] > 0).any(1)] * body.texture.shape[1::-1] - 0.5)
    mask = np.zeros(body.texture.shape[:2], np.uint8)
    for triangle in corners.astype(np.int32):
        cv2.fillConvexPoly(mask, triangle, 1)
    under = cv2.dilate(mask, np.ones((3, 3)))[..., None] > 0
    return replace(body, texture=np.where(under, BASE_COLOUR.astype(np.uint8), body.texture))
