"""Seeded properties of every reader: what is written comes back, and damage gives a result or a refusal."""

import re
import subprocess
import sys
from contextlib import nullcontext, suppress
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from clips import stride
from photo_files import SAVED_AS, encode
from sartor.body import rig
from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.bvh import read_bvh
from sartor.formats.glb import write_glb
from sartor.formats.glb_reader import read_glb
from sartor.formats.photo import read_photo
from sartor.formats.ply import Ply, write_ply
from sartor.formats.scans import read_scan
from sartor.motion.retargeting import retarget
from sartor.outfit import Layer, Outfit
from sartor.rendering.camera import Camera

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
pytestmark = pytest.mark.filterwarnings("ignore")

BOX, JOINTS = trimesh.creation.box(), len(rig.JOINT_NAMES)
PICTURE = Image.merge(
    "RGB", [Image.radial_gradient("L"), Image.linear_gradient("L"), Image.new("L", (256, 256))]
).reduce(8)
CLOUDS = arrays(np.float32, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(-1e6, 1e6, width=32))


def random_outfit(seed, categories=(Category.TOP,), style="shirt"):
    random = np.random.default_rng(seed)

    def layer(category):
        vertices, morph = random.normal(0, 0.5, (2, len(BOX.vertices), 3)).astype(np.float32)
        weights, uv = rig.limited(random.random((len(vertices), JOINTS))), random.random((len(BOX.faces), 3, 2))
        texture = np.full((8, 8, 3), random.integers(256, size=3), np.uint8)
        return Layer(category, style, {style: random.random()}, vertices, morph, weights, BOX.faces, uv, texture)

    camera = Camera.orbiting(BOX.vertices, random.uniform(0, 360), (30, 50), random.uniform(-40, 40))
    pose = *random.normal(0, 0.5, (2, JOINTS, 3)), random.normal(size=3)
    return Outfit(tuple(map(layer, (Category.BODY, *categories))), *pose, camera)


@seeded
@given(st.integers(0, 2**32), st.lists(st.sampled_from(list(Category)[1:]), unique=True), st.text())
def test_an_outfit_comes_back_from_its_glb_with_its_text_as_text(seed, categories, style):
    outfit = random_outfit(seed, categories, style)
    read = read_glb(write_glb(outfit))
    for layer, again in zip(outfit.layers, read.layers, strict=True):
        assert (again.category, again.style, again.parameters) == (layer.category, style, layer.parameters)
        np.testing.assert_array_equal(again.vertices[again.faces], layer.vertices[layer.faces])
        np.testing.assert_allclose(again.uv, layer.uv, atol=1e-6)
        np.testing.assert_allclose(read.posed(again), outfit.posed(layer), atol=1e-4)
        np.testing.assert_allclose(again.texture, layer.texture, atol=3)
    np.testing.assert_allclose(read.camera.matrix, outfit.camera.matrix, atol=1e-3)


@seeded
@given(CLOUDS, st.sampled_from([" ", "\t", ",", ", ", ";"]), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_points_come_back_from_every_format(points, between, end, header):
    def lines(start, between):
        return "".join(start + between.join(map(repr, row)) + end for row in points.tolist())

    head = "ply|format ascii 1.0|comment a scan|element vertex %d|%send_header|"
    head %= len(points), "".join(f"property float {axis}|" for axis in "xyz")
    texts = (
        f"X{between}Y{between}Z{end}" * header + lines("", between),
        lines("v ", " "),
        head.replace("|", end) + lines("", " "),
    )
    for data in (*map(str.encode, texts), write_ply(Ply(dict(zip("xyz", points.T, strict=True))))):
        np.testing.assert_array_equal(read_scan(data).vertices.points, points)


@seeded
@given(
    arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))),
    st.sampled_from(["PNG", "TIFF", "BMP"]),
)
def test_pixels_come_back_from_the_lossless_formats(pixels, kind):
    np.testing.assert_array_equal(read_photo(encode(Image.fromarray(pixels), kind)).pixels, pixels)


def read_motion(data):
    return retarget(read_bvh(data), np.random.default_rng(0).normal(size=(JOINTS, 3)))


FILES = {
    **{kind: (read_photo, save(PICTURE)) for kind, save in SAVED_AS.items()},
    "ply": (read_scan, BOX.export(file_type="ply")),
    "text ply": (read_scan, BOX.export(file_type="ply", encoding="ascii")),
    "obj": (read_scan, BOX.export(file_type="obj").encode()),
    "xyz": (read_scan, b"x y z r g b\n" + b"1.5 2 -3 4 5 6\n" * 5),
    "glb": (read_scan, BOX.export(file_type="glb")),
    "bvh": (read_motion, stride(2)),
    "outfit": (read_glb, write_glb(replace(random_outfit(0), rotations=np.zeros((JOINTS, 3))))),
}


@pytest.mark.parametrize("kind", FILES)
@settings(seeded, max_examples=150)
@given(st.integers(0, 2**32).map(Random), st.integers(0, 4), st.booleans())
def test_a_damaged_file_is_read_or_refused(kind, random, changes, cut):
    read, data = FILES[kind][0], bytearray(FILES[kind][1])
    for _ in range(changes):
        data[random.randrange(len(data))] = random.choice([*b"019-. \n\0\xff", random.randrange(256)])
    with suppress(BadInputError) if changes or cut else nullcontext():
        assert read(bytes(data[: random.randrange(len(data))] if cut else data))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_what_is_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path):
    outfit = FILES["outfit"][1].replace(b'"target": 34962', b'"byteStride": 0')
    outfit = re.sub(
        rb'"count": 36(, "type": "VEC3"), "min": [^]]*]',
        lambda x: (b'"count": 2000000000' + x[1]).ljust(len(x[0])),
        outfit,
    )
    files = {
        "read_photo": encode(Image.new("1", (13_000, 13_000))),
        "read_scan": FILES["ply"][1].replace(b"face 12", b"face 2000000000"),
        "read_bvh": stride(2).replace(b"Frames: 2", b"Frames: 2000000000"),
        "read_glb": outfit,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    script = """
import pathlib, resource
from sartor.errors import BadInputError
from sartor.formats.bvh import read_bvh
from sartor.formats.glb_reader import read_glb
from sartor.formats.photo import read_photo
from sartor.formats.scans import read_scan
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000,) * 2)
for file in sorted(pathlib.Path().iterdir()):
    try:
        globals()[file.name](file.read_bytes())
    except BadInputError as error:
        print(error.reason)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["MOTION_TOO_LONG", "BAD_OUTFIT", "PHOTO_TOO_LARGE", "BAD_PLY"], done.stderr
