"""Scans as scanners write them."""

import io
import json
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from harness import refused
from sartor.errors import BadInputError
from sartor.formats.ply import Ply, write_ply
from sartor.formats.scans import read_scan
from sartor.inputs import is_scan, with_textures

POINTS = np.array([[0.5, -1.25, 2], [1000, 0.125, -3.5], [7, 8.5, 9.75]])
NORMALS = np.array([[0, 0, 1], [0.6, -0.8, 0], [1, 0, 0]])
COLOURS = np.array([[255, 0, 10], [3, 128, 200], [9, 9, 9]])
SQUARES = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 2 0 0\nv 2 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvn 0 0 1\n"
TEXTURED = f"mtllib my scan.mtl\n{SQUARES}usemtl skin\nf 1/1/1 2/2/1 3/3/1 4/4/1\n"
RED, BLUE = (255, 0, 0), (0, 0, 255)


def table(*columns, between=" ", end="\n"):
    return end.join(between.join(f"{x:g}" for x in row) for row in np.hstack(columns)) + end


def red_over_blue():
    return Image.fromarray(np.array([[RED], [BLUE]], np.uint8).repeat(8, 0).repeat(16, 1))


def assert_red_over_blue(scan):
    cloud = scan.drawn(500)
    clear = np.abs(cloud.points[:, 1] - 0.5) > 0.01
    assert np.array_equal(cloud.colours[clear], np.where(cloud.points[clear, 1:2] > 0.5, RED, BLUE))
    assert scan.vertex_colours()[:4].tolist() == [[*BLUE], [*BLUE], [*RED], [*RED]]


@pytest.mark.parametrize(
    "data",
    [
        table(POINTS).encode(),
        table(POINTS, between="\t", end="\r\n").encode("utf-8-sig"),
        table(POINTS, end="\r").rstrip().encode(),
        ("x,y,z\n" + table(POINTS, between=",")).encode("utf-16"),
        ("//X;Y;Z\n3\n" + table(POINTS, between=";")).encode(),
        ("# größe in mm\n\n" + table(POINTS, between=", ") + "\n\n").encode("cp1252"),
        ("id,Z,X,Y\n" + table(COLOURS[:, :1], POINTS[:, [2, 0, 1]], between=",")).encode(),
        ("x y z note\n" + table(POINTS, end=" sleeve\n")).encode(),
        table(POINTS, between=";").replace(".", ",").encode(),
        table(POINTS, between="\t").replace(".", ",").encode(),
        ('"' + table(POINTS, between='","', end='"\n"')[:-1]).encode(),
    ],
)
def test_xyz_as_people_save_it(data):
    assert np.array_equal(read_scan(data).vertices.points, POINTS)


@pytest.mark.parametrize("columns", [(NORMALS, COLOURS), (COLOURS, NORMALS), (-POINTS[:, :1], COLOURS / 255, NORMALS)])
def test_xyz_columns_are_told_by_their_values(columns):
    cloud = read_scan(table(POINTS, *columns, between=",").encode()).vertices
    assert np.array_equal(cloud.points, POINTS)
    assert np.allclose(cloud.normals, NORMALS)
    assert np.array_equal(cloud.colours, COLOURS)


@pytest.mark.parametrize(
    "faces",
    [
        "f 1 2 3 4\nf 2 5 6\n",
        "f 1//1 2//1 3//1 4//1\n\n  f\t2/1 5/2 6/3 # a comment, 7\n",
        "g part\nf -6/1/1 -5/2/1 -4/3/1 -3/4/1\ns off\nf -5 -2 -1",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_obj_keeps_its_vertices_in_order(faces, end):
    scan = read_scan(f"# exported\n{SQUARES}{faces}".replace("\n", end).encode())
    assert scan.vertices.points[:, 0].tolist() == [0, 1, 1, 0, 2, 2]
    assert scan.faces.tolist() == [[0, 1, 2], [0, 2, 3], [1, 4, 5]]


def test_an_obj_cloud_with_colours_and_normals():
    text = "".join(
        f"v {x}\nvn {n}\n"
        for x, n in zip(*(table(*x).splitlines() for x in ((POINTS, COLOURS / 255), (NORMALS,))), strict=True)
    )
    cloud = read_scan(text.encode()).vertices
    assert np.array_equal(cloud.colours, COLOURS)
    assert np.allclose(cloud.normals, NORMALS)


def test_an_obj_travels_with_its_texture(tmp_path):
    (tmp_path / "a.obj").write_text(TEXTURED)
    (tmp_path / "my scan.mtl").write_text("newmtl skin\nmap_Kd -s 1 1 1 C:\\Users\\someone\\skin 1.png\n")
    assert read_scan((tmp_path / "a.obj").read_bytes()).decals == ()
    assert with_textures(tmp_path / "a.obj") == tmp_path / "a.obj"  # the texture is missing
    red_over_blue().save(tmp_path / "skin 1.png")
    assert_red_over_blue(read_scan(with_textures(tmp_path / "a.obj")))


def test_an_obj_cannot_send_a_file_from_outside_its_folder(tmp_path):
    red_over_blue().save(tmp_path / "private.png")
    (folder := tmp_path / "scan").mkdir()
    (folder / "a.obj").write_text(TEXTURED)
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    names = ("../private.png", tmp_path / "private.png", "link.png")
    (folder / "my scan.mtl").write_text("".join(f"newmtl m{k}\nmap_Kd {x}\n" for k, x in enumerate(names)))
    assert with_textures(folder / "a.obj") == folder / "a.obj"


def test_a_glb_has_its_nodes_transforms_and_its_texture():
    square = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    visual = trimesh.visual.TextureVisuals(square[:, :2], image=red_over_blue())
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.Trimesh(square, [[0, 1, 2], [0, 2, 3]], visual=visual), transform=np.eye(4) + 5 * np.eye(4, k=3)
    )
    scan = read_scan(scene.export(file_type="glb"))
    assert np.allclose(scan.vertices.points, square + np.array([5, 0, 0]))
    assert_red_over_blue(scan)


@pytest.mark.parametrize("faces", [None, [[0, 1, 2]]])
def test_a_glb_with_vertex_colours(faces):
    shape = trimesh.Trimesh(POINTS, faces, vertex_colors=COLOURS) if faces else trimesh.PointCloud(POINTS, COLOURS)
    assert np.array_equal(read_scan(trimesh.Scene(shape).export(file_type="glb")).vertices.colours, COLOURS)


def test_a_scan_is_told_from_a_photo(tmp_path):
    for name, data in (("a.XYZ", b"1 2 3"), ("b.jpg", b"ply\n"), ("c.obj", b"\xff\xd8\xff")):
        (tmp_path / name).write_bytes(data)
    assert [is_scan(path) for path in sorted(tmp_path.iterdir())] == [True, True, False]


def test_a_glb_cannot_make_the_server_open_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("private.bin").write_bytes(POINTS.astype("<f4").tobytes())
    for uri in ("private.bin", str(tmp_path / "private.bin"), (tmp_path / "private.bin").as_uri()):
        with refused(BadInputError, "BAD_SCAN"):
            read_scan(cloud_in_glb(3, uri=uri))
    assert np.array_equal(read_scan(cloud_in_glb(3)).vertices.points, POINTS)


def cloud_in_glb(count, copies=1, **buffer):
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(range(copies))}],
        "nodes": [{"mesh": 0}] * copies,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": count, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"byteLength": 36, **buffer}],
    }
    text = json.dumps(tree).encode().ljust(4096)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += b"" if buffer else struct.pack("<I4s", 36, b"BIN") + POINTS.astype("<f4").tobytes()
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def zipped(**files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.xyz", content)
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b" \n", "EMPTY_SCAN"),
        (b"Dear reader,\nthere are no points here.", "NOT_A_SCAN"),
        (b"1 2 3\n4 5\n", "BAD_SCAN"),
        (b"x,y,z\nn/a,2,3\n4,5,6\n", "BAD_SCAN"),
        (f"{SQUARES}f 1 2 9\n".encode(), "BAD_SCAN"),
        (f"{SQUARES}f 1 2 x\n".encode(), "BAD_SCAN"),
        (write_ply(Ply(dict(zip("xyz", POINTS.T, strict=True))))[:-4], "BAD_PLY"),
        (b"ply\nformat ascii 1.0\nelement vertex 99000000\nproperty float x\nend_header\n", "SCAN_TOO_LARGE"),
        (trimesh.creation.box().export(file_type="glb")[:-30], "BAD_SCAN"),
        (cloud_in_glb(1_000_000, copies=11), "SCAN_TOO_LARGE"),
        (zipped(a="1 2 3", b="1 2 3"), "NOT_A_SCAN"),
        (zipped(a="1 2 3")[:40], "BAD_SCAN"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, reason):
    with refused(BadInputError, reason):
        read_scan(data)


@pytest.mark.skipif(not os.environ.get("SARTOR_TEST_DATA"), reason="SARTOR_TEST_DATA names no folder of samples")
def test_public_ply_samples_are_read_and_hold_nobody(layerer):
    files = sorted(Path(os.environ["SARTOR_TEST_DATA"], "formats/ply").glob("*.ply"))
    assert files
    for file in files:
        scan = read_scan(file.read_bytes())
        with refused(BadInputError, "NO_PERSON"):
            layerer.read(scan)
