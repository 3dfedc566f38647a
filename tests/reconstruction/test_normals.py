"""The axes of the normal and depth losses, on a mesh whose normals and depths are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sartor.geometry.mesh import face_normals, unit
from sartor.outfit import joined
from sartor.rendering.depth_maps import DepthMap
from sartor.rendering.normal_maps import NormalMaps
from sartor.rendering.rasteriser import from_behind, rasterise
from sartor.rendering.topology import Topology


@pytest.fixture(scope="module")
def posed(truth):
    return torch.from_numpy(np.vstack([truth.posed(layer) for layer in truth.layers]))


@pytest.fixture(scope="module")
def seen(truth, observation, posed):
    faces, screen = joined(truth.layers)[0], truth.camera.project(posed)
    normals = unit(face_normals(posed.numpy(), faces)) @ truth.camera.to_world[:3, :3]
    front, back = (rasterise(x, torch.from_numpy(faces), truth.camera.size) for x in (screen, from_behind(screen)))
    depth = -np.nan_to_num(front.depth.numpy(), posinf=0)
    return replace(observation, normals=normals[np.stack([front.face, back.face])], depth=depth)


@pytest.mark.parametrize("flip", [(-1, 1, 1), (1, -1, 1)])
def test_normals_run_right_and_up(truth, seen, posed, flip):
    right, wrong = (
        NormalMaps(truth.layers, x, truth.camera, 512, 1, "cpu").loss(posed, Topology.of(truth.layers, "cpu"))
        for x in (seen, replace(seen, normals=seen.normals * flip))
    )
    assert 0 < right < 0.2 * wrong


def test_a_broad_error_in_the_normals_does_not_count_as_folds(truth, seen, posed):
    tilted = replace(seen, normals=unit(seen.normals + np.array([0, 0.4, 0])))
    whole, folds = (
        NormalMaps(truth.layers, tilted, truth.camera, 512, 1, "cpu", blur).loss(
            posed, Topology.of(truth.layers, "cpu")
        )
        for blur in (0.0, 0.05)
    )
    assert folds < 0.3 * whole


def test_depth_runs_towards_the_camera(truth, seen, posed):
    right, wrong = (
        DepthMap(truth.layers, x, truth.camera, 1, "cpu").loss(posed, Topology.of(truth.layers, "cpu"))
        for x in (seen, replace(seen, depth=-seen.depth))
    )
    assert right < 0.2 * wrong
