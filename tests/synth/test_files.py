import os
from pathlib import Path

import numpy as np
import pytest
import trimesh

from harness import refused
from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.glb import write_glb
from sartor.formats.glb_reader import read_glb
from sartor.formats.ply import Ply, read_ply, write_ply
from sartor.layered_scan import LayeredScan

TEXT = b"""ply\r
format ascii 1.0
element vertex 5
property float x
property float y
property float z
element face 3
property list uchar int vertex_indices
property uchar flag
end_header\r
0 0 0\n1 0 0\n1 1 0\n0 1 0\n2 2 2
3 0 1 4 7\n4 0 1 2 3 7\n3 2 3 4 7
"""


@pytest.fixture(scope="module")
def glb(subject):
    return write_glb(subject.outfit)


def test_an_outfit_comes_back_from_its_glb(subject, glb):
    outfit, read = subject.outfit, read_glb(glb)
    for layer, again in zip(outfit.layers, read.layers, strict=True):
        assert (again.category, again.style, again.parameters) == (layer.category, layer.style, layer.parameters)
        np.testing.assert_array_equal(again.faces, layer.faces)
        np.testing.assert_allclose(again.uv, layer.uv, atol=1e-6)
        np.testing.assert_allclose(again.vertices, layer.vertices, atol=1e-6)
        np.testing.assert_allclose(read.posed(again), outfit.posed(layer), atol=1e-5)
        assert np.abs(again.texture - layer.texture.astype(float)).mean() < 5
    np.testing.assert_allclose(
        read.camera.pixels(subject.keypoints), outfit.camera.pixels(subject.keypoints), atol=0.01
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a GLB"),
        (lambda data: data[:-100], "declares"),
        (lambda data: trimesh.creation.box().export(file_type="glb"), "another program"),
        (lambda data: data.replace(b'"format_version": 1', b'"format_version": 9'), "version is 9"),
        (lambda data: data.replace(b'"category": "top"', b'"category": "hat"'), "'hat'"),
        (lambda data: data.replace(b'"left_hand"', b'"left_claw"'), "skeleton"),
        (lambda data: data.replace(b'"VEC3"', b'"MAT4"'), "damaged"),
    ],
)
def test_a_glb_that_is_not_an_outfit_is_refused_with_the_cause(glb, damage, cause):
    with refused(BadInputError, "BAD_OUTFIT") as caught:
        read_glb(damage(glb))
    assert cause in str(caught.value)


def test_another_reader_takes_our_ply():
    ball = trimesh.creation.icosphere(2)
    data = write_ply(Ply(dict(zip("xyz", ball.vertices.T, strict=True)), np.array(ball.faces)))
    theirs = trimesh.load(trimesh.util.wrap_as_stream(data), "ply", process=False)
    np.testing.assert_array_equal(theirs.triangles, ball.triangles)
    np.testing.assert_array_equal(read_ply(ball.export(file_type="ply")).faces, ball.faces)


def test_mixed_polygons_become_triangles():
    assert read_ply(TEXT).faces.tolist() == [[0, 1, 4], [0, 1, 2], [0, 2, 3], [2, 3, 4]]


@pytest.mark.parametrize("data", [b"", TEXT[:-12], TEXT.replace(b"3 2 3 4", b"3 2 3 9"), TEXT.replace(b" z", b" w")])
def test_a_broken_ply_is_refused(data):
    with refused(BadInputError, "BAD_PLY"):
        read_ply(data)


def test_a_layered_scan_comes_back_from_its_ply():
    layers = np.array([(1, 3, 2, 4), (0, 255, 255, 255)], np.uint8)
    scan = LayeredScan(np.eye(3)[:2], layers, np.array([False, True]), {Category.TOP: "long shirt"}, np.eye(3)[1:])
    read = LayeredScan.from_ply(scan.to_ply())
    assert (read.layers.tolist(), read.body.tolist()) == ([[1, 3, 2], [0, 255, 255]], [False, True])
    assert (read.styles, read.colours, read.normals.tolist()) == (scan.styles, None, scan.normals.tolist())
    with refused(BadInputError, "BAD_SCAN"):
        LayeredScan.from_ply(TEXT)


@pytest.mark.skipif("SARTOR_TEST_DATA" not in os.environ, reason="needs the PLY samples")
def test_every_encoding_gives_the_same_shape():
    folder = Path(os.environ["SARTOR_TEST_DATA"], "formats/ply")
    expected = read_ply((folder / "positions-float-indices-uint.ply").read_bytes())
    samples = [read_ply(path.read_bytes()) for path in folder.glob("positions-*.ply")]
    assert len(samples) > 5
    for sample in samples:
        np.testing.assert_array_equal(sample.columns(*"xyz"), expected.columns(*"xyz"))
        np.testing.assert_array_equal(sample.faces, expected.faces)
