"""Nobody is undressed: wherever the input shows no skin on the torso and hips, they wear this plain layer."""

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
