from dataclasses import replace

import numpy as np
import pytest
import trimesh

from sartor.body import pose, rig
from sartor.body.model import SHAPES, shaped
from sartor.categories import Category
from sartor.contact.resolving import untangled
from sartor.garments.tailor import Tailor
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera


def crossing_edges(first, second):
    """How many edges of one mesh pass through the other, by ray casting."""
    start, end = first.vertices[first.edges_unique].swapaxes(0, 1)
    hits, edges, _ = second.ray.intersects_location(start, end - start, multiple_hits=False)
    return int((np.linalg.norm(hits - start[edges], axis=1) < first.edges_unique_length[edges]).sum())


def crossings(outfit, positions):
    meshes = [
        trimesh.Trimesh(points, x.faces, process=False) for points, x in zip(positions, outfit.layers, strict=True)
    ]
    return sum(crossing_edges(mesh, other) for k, mesh in enumerate(meshes) for other in meshes[:k])


def striding(body, garments):
    tailor, angles = Tailor(body, np.zeros(SHAPES)), pose.USUAL.clone()
    angles[rig.JOINT["left_upper_leg"], 0], angles[rig.JOINT["right_upper_leg"], 0] = -0.4, 0.2
    layers = (tailor.bare(), *(tailor.garment(category, values) for category, values in garments.items()))
    joints = shaped(body.joint_basis, tailor.shape)
    return Outfit(layers, joints, pose.rotations(angles).numpy(), np.zeros(3), Camera.centred(np.eye(4), 1.0, 1, 1))


@pytest.mark.parametrize(
    "garments",
    [
        {Category.SHOES: {}, Category.TOP: {"ease": 0.02}, Category.PANTS: {}, Category.OUTER: {"hem": 0.5}},
        {
            Category.HOSIERY: {},
            Category.SHOES: {"shaft": 0.4},
            Category.DRESS: {"hem": 0.3},
            Category.HAIR: {"back": 1.25},
        },
    ],
    ids=["tucked under a coat", "dress and boots"],
)
def test_untangling_frees_both_poses(body, garments):
    tangled = striding(body, garments)
    free = untangled(tangled)
    before = crossings(tangled, [tangled.posed(x) for x in tangled.layers])
    assert before > 100
    assert crossings(free, [x.vertices for x in free.layers]) == 0
    assert crossings(free, [free.posed(x) for x in free.layers]) < 0.05 * before
    np.testing.assert_array_equal(free.layers[0].vertices, tangled.layers[0].vertices)


@pytest.mark.parametrize("tucked", [False, True])
def test_layers_end_in_their_order(body, tucked):
    outfit = striding(body, {Category.PANTS: {"rise": 1.05}, Category.TOP: {"hem": 0.9, "ease": 0.0, "drape": 0.0}})
    if tucked:
        outfit = replace(outfit, layers=(outfit.layers[0], *outfit.layers[:0:-1]))
    inner, outer = (x.vertices[np.abs(x.vertices[:, 1] - 0.96) < 0.03] for x in untangled(outfit).layers[1:])
    assert np.ptp(outer[:, 0]) > np.ptp(inner[:, 0]) + 0.003
