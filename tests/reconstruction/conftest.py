"""A figure whose truth is known, as perception would report it."""

import numpy as np
import pytest
import torch

from sartor.body import rig
from sartor.body.model import KEYPOINT_JOINTS, SHAPES, shaped
from sartor.formats.photo import Photo
from sartor.observation import BACKGROUND, Observation
from sartor.options import Preset, ReconstructionOptions
from sartor.outfit import joined
from sartor.rendering.pictures import picture
from sartor.rendering.rasteriser import rasterise
from sartor.sample import sample_outfit
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_reconstruction.loading import reconstructor_of
from sartor_templates.cues import LANDMARK_NUMBERS
from sartor_templates.fitting import fit_templates


def _labels(outfit):
    faces, layer_of = joined(outfit.layers)
    screen = outfit.camera.pixels(np.vstack([outfit.posed(layer) for layer in outfit.layers]))
    face = rasterise(torch.from_numpy(screen), torch.from_numpy(faces), outfit.camera.size).face.numpy()
    categories = np.array([layer.category for layer in outfit.layers])
    return np.where(face < 0, BACKGROUND, categories[layer_of[faces[face, 0]]]).astype(np.uint8)


@pytest.fixture(scope="session")
def labels_of():
    return _labels


@pytest.fixture(scope="session")
def truth(body):
    return sample_outfit(body)


@pytest.fixture(scope="session")
def photo(truth):
    return Photo(
        np.array(picture(truth.layers, [truth.posed(x) for x in truth.layers], truth.camera, ambient=1.02, backdrop=0))
    )


@pytest.fixture(scope="session")
def observation(body, truth, photo):
    carriers = truth.transforms[[rig.JOINT[joint] for joint in KEYPOINT_JOINTS.values()]]
    points = np.zeros((33, 3), np.float32)
    points[:] = truth.joints[rig.JOINT["head"]]
    points[LANDMARK_NUMBERS] = rig.apply(carriers, torch.from_numpy(shaped(body.keypoint_basis, np.zeros(SHAPES))))
    points[[21, 22]] = points[[19, 20]]
    camera = truth.camera
    return Observation(
        photo_size=np.array(camera.size),
        focal_length=np.array([camera.focal]),
        box=np.array([0.0, 0, *camera.size]),
        labels=_labels(truth),
        picture=photo.pixels,
        keypoints=camera.pixels(points)[:, :2],
        confidence=np.ones(33),
        keypoints_3d=(points - points[[23, 24]].mean(0)) @ camera.to_world[:3, :3],
    )


@pytest.fixture(scope="session")
def templates(body, observation):
    return fit_templates(body, observation, ReconstructionOptions(Preset.PREVIEW), "cpu")


@pytest.fixture(scope="session")
def reconstructor(_own_settings):
    return reconstructor_of(Settings(), Scorers(Settings()))
