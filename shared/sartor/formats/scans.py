"""Reads a scan as scanners write it. The format is told from the content, and no other file is ever opened."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from sartor.errors import BadInputError
from sartor.formats.obj import read_obj
from sartor.formats.photo import MAX_PIXELS
from sartor.formats.ply import read_ply
from sartor.formats.xyz import read_xyz
from sartor.scan import Cloud, Decal, Scan

MAX_POINTS = 10_000_000
MAX_UNZIPPED_BYTES = 1_000_000_000


def read_scan(data: bytes) -> Scan:
    if not data or data.isspace():
        raise BadInputError("EMPTY_SCAN", "The file is empty.")
    scan = _from_zip(data) if data.startswith(b"PK\x03\x04") else _from_file(data, lambda name: None)
    _check_count(len(scan.vertices.points))
    return scan


def _check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise BadInputError("SCAN_TOO_LARGE", f"The scan has {points:,} points, and the limit is {MAX_POINTS:,}.")


def _from_file(data: bytes, beside: Callable[[str], bytes | None]) -> Scan:
    head = data[:65536]
    if head.startswith(b"glTF"):
        return _from_glb(data)
    if head.startswith(b"ply"):
        _check_count(int(declared[1]) if (declared := re.search(rb"element\s+vertex\s+(\d{1,18})", head)) else 0)
        return _from_ply(data)
    if re.search(rb"^(\xef\xbb\xbf)?[ \t]*(v|mtllib)[ \t]", head, re.MULTILINE):
        _check_count(data.count(b"\nv "))
        return read_obj(data, beside)
    _check_count(data.count(b"\n") - 1)
    return read_xyz(data)


def _from_ply(data: bytes) -> Scan:
    ply = read_ply(data)
    points, normals = ply.columns("x", "y", "z"), ply.columns("nx", "ny", "nz")
    assert points is not None
    points = points.astype(np.result_type(points, np.float32), copy=False)
    return Scan(Cloud(points, None if normals is None else normals.astype(np.float32), ply.colours()), ply.faces)


def _from_zip(data: bytes) -> Scan:
    """One scan, with an OBJ's materials and textures."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > MAX_UNZIPPED_BYTES:
            raise BadInputError("SCAN_TOO_LARGE", f"The ZIP unpacks to over {MAX_UNZIPPED_BYTES // 10**6} MB.")
        members = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
        scans = [x for x in members if x.endswith((".ply", ".obj", ".glb", ".xyz")) and not x.startswith(".")]
        if len(scans) != 1:
            raise BadInputError("NOT_A_SCAN", f"A ZIP must hold one PLY, OBJ, GLB or XYZ file, not {len(scans)}.")

        def beside(name: str) -> bytes | None:
            member = members.get(re.split(r"[/\\]", name)[-1].lower())
            return archive.read(member) if member else None

        return _from_file(archive.read(members[scans[0]]), beside)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise BadInputError("BAD_SCAN", f"The ZIP cannot be read: {error}.") from None


def _declared_points(tree: dict[str, Any]) -> int:
    """A small file can place one mesh many times, or declare arrays that it does not hold."""
    counts = [accessor["count"] for accessor in tree.get("accessors", [])]
    meshes = [sum(counts[x["attributes"]["POSITION"]] for x in mesh["primitives"]) for mesh in tree.get("meshes", [])]
    return max(sum(meshes[node["mesh"]] for node in tree.get("nodes", []) if "mesh" in node), sum(counts) // 12)


def _from_glb(data: bytes) -> Scan:
    """Every mesh and cloud of the scene, where its node puts it."""
    import trimesh  # slow to import

    text = data[20 : 20 + int.from_bytes(data[12:16], "little")]
    if re.search(rb"KHR_draco_mesh_compression|_meshopt_compression", text):
        raise BadInputError("BAD_SCAN", "The GLB's meshes are compressed. Export it without Draco or meshopt.")
    try:
        _check_count(_declared_points(json.loads(text)))
        parts = trimesh.load_scene(io.BytesIO(data), "glb", process=False).dump()
    except BadInputError:
        raise
    except Exception as error:  # trimesh raises whatever its parser meets
        raise BadInputError("BAD_SCAN", f"This is not a valid GLB file ({type(error).__name__}: {error}).") from None
    points, colours, faces, decals = [np.empty((0, 3))], [], [np.empty((0, 3), np.int64)], []
    for part in (x for x in parts if isinstance(x, trimesh.Trimesh | trimesh.PointCloud)):
        own: np.ndarray = np.asarray(getattr(part, "faces", faces[0]))
        if len(own) and not 0 <= own.min() <= own.max() < len(part.vertices):
            raise BadInputError("BAD_SCAN", "A face of the GLB names a vertex that does not exist.")
        visual: Any = part.visual
        if (
            visual.kind == "texture"
            and visual.uv is not None
            and (image := getattr(visual.material, "baseColorTexture", None))
        ):
            if image.width * image.height > MAX_PIXELS:
                raise BadInputError("SCAN_TOO_LARGE", f"A texture has over {MAX_PIXELS // 10**6} megapixels.")
            numbers, uv = sum(map(len, faces)) + np.arange(len(own)), visual.uv[own] * (1, -1) + (0, 1)
            with suppress(OSError):  # a damaged texture is left out, as an OBJ's is
                decals.append(Decal(numbers, uv, np.asarray(image.convert("RGB"))))
        painted = (
            visual.vertex_colors if visual.kind == "vertex" else getattr(visual, "vertex_attributes", {}).get("color")
        )
        if painted is not None and len(painted) == len(part.vertices):
            colours.append(trimesh.visual.color.to_rgba(painted)[:, :3])
        faces.append(own + sum(map(len, points)))
        points.append(np.asarray(part.vertices))
    whole = np.vstack(colours) if colours and len(colours) == len(points) - 1 else None
    return Scan(Cloud(np.vstack(points).astype(np.float32), None, whole), np.vstack(faces), tuple(decals))
