"""Reads a Wavefront OBJ with its vertices in the file's order, and writes a textured one."""

import io
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from jaxtyping import Float, Int

from sartor.errors import BadInputError
from sartor.formats.materials import material_files, textures_of
from sartor.formats.photo import read_photo
from sartor.formats.xyz import as_colours
from sartor.geometry.mesh import Faces, Indices, Points, vertex_normals
from sartor.scan import Cloud, Decal, Scan


def read_obj(data: bytes, beside: Callable[[str], bytes | None]) -> Scan:
    """`beside` gives the files that it names. A texture that is missing or damaged is left out."""
    try:
        return _parsed(data.removeprefix(b"\xef\xbb\xbf"), beside)
    except (ValueError, IndexError) as error:
        raise BadInputError("BAD_SCAN", f"This is not a valid OBJ file: {str(error).partition(';')[0]}.") from None


def write_obj(vertices: Points, faces: Faces, uv: Float[np.ndarray, "F 3 2"], name: str) -> dict[str, bytes]:
    """The OBJ and its material by their file names. The texture is to be NAME.jpg."""
    places, corners = np.unique(uv.reshape(-1, 2) * (1, -1) + (0, 1), axis=0, return_inverse=True)
    text = io.BytesIO()
    text.write(f"mtllib {name}.mtl\no {name}\nusemtl {name}\n".encode())
    for keyword, rows in (("v", vertices), ("vt", places), ("vn", vertex_normals(vertices, faces))):
        np.savetxt(text, rows, keyword + " %.6f" * rows.shape[1])
    np.savetxt(text, np.dstack([faces, corners.reshape(-1, 3), faces]).reshape(-1, 9) + 1, "f" + " %d/%d/%d" * 3)
    material = f"newmtl {name}\nKd 1 1 1\nKs 0 0 0\nmap_Kd {name}.jpg\n"
    return {f"{name}.obj": text.getvalue(), f"{name}.mtl": material.encode()}


class _Lines:
    """The lines that start with each keyword, found without a Python object for every line."""

    def __init__(self, data: bytes) -> None:
        data = re.sub(rb"\n +", b"\n", b"\n" + data.translate(bytes.maketrans(b"\r\t", b"\n ")) + b"\n")
        self._bytes = np.frombuffer(data + b" " * 8, np.uint8)
        self._starts = np.flatnonzero(self._bytes == ord("\n")) + 1

    def numbers(self, keyword: bytes) -> Indices:
        lines = np.arange(len(self._starts) - 1)
        for place, letter in enumerate(keyword + b" "):
            lines = lines[self._bytes[self._starts[lines] + place] == letter]
        return lines

    def text(self, lines: Indices) -> bytes:
        wanted = np.zeros(len(self._starts) - 1, bool)
        wanted[lines] = True
        return self._bytes[1 : self._starts[-1]][wanted.repeat(np.diff(self._starts))].tobytes()

    def table(self, keyword: bytes, width: int) -> Float[np.ndarray, "N C"]:
        text = io.BytesIO(self.text(self.numbers(keyword)))
        return np.loadtxt(text, usecols=range(1, width + 1), ndmin=2) if text.getvalue() else np.empty((0, width))


def _parsed(data: bytes, beside: Callable[[str], bytes | None]) -> Scan:
    lines = _Lines(data)
    coloured = len(lines.text(lines.numbers(b"v")[:1]).partition(b"#")[0].split()) >= 7
    table = lines.table(b"v", 6 if coloured else 3)
    corners, on_line = _triangles(lines)
    faces = _resolved(corners[..., 0], lines.numbers(b"v"), on_line)
    if ((faces < 0) | (faces >= len(table))).any():
        raise ValueError("a face names a vertex that does not exist")
    normals = lines.table(b"vn", 3).astype(np.float32) if not len(faces) else np.empty(0)
    colours = as_colours(table[:, 3:]) if coloured else None
    vertices = Cloud(np.ascontiguousarray(table[:, :3]), normals if len(normals) == len(table) else None, colours)

    textures = {k: x for file in material_files(data) for k, x in textures_of(beside(file) or b"").items()}
    decals, changes = [], lines.numbers(b"usemtl")
    if textures and len(changes) and corners.shape[2] > 1:
        names = np.array([line[7:].strip() for line in lines.text(changes).decode(errors="replace").split("\n")[:-1]])
        material, uv = np.searchsorted(changes, on_line) - 1, lines.table(b"vt", 2) * (1, -1) + (0, 1)
        for name, file in textures.items():
            own = np.flatnonzero((names == name)[material] & (corners[..., 1] != 0).all(1))
            with suppress(BadInputError):
                places = uv[_resolved(corners[own, :, 1], lines.numbers(b"vt"), on_line[own])]
                decals.append(Decal(own, places, read_photo(beside(file) or b"").pixels))
    return Scan(vertices, faces, tuple(decals))


def _triangles(lines: _Lines) -> tuple[Int[np.ndarray, "F 3 K"], Indices]:
    """Polygons as fans: each corner's vertex and perhaps UV numbers, 0 where it has none, and each one's line."""
    on_line = lines.numbers(b"f")
    text = re.sub(rb"#.*", b"", lines.text(on_line)).replace(b"//", b"/0/")
    letters = np.frombuffer(text, np.uint8)
    in_number = (letters == ord("-")) | ((letters >= ord("0")) & (letters <= ord("9")))
    before = letters[np.flatnonzero(in_number[1:] > in_number[:-1])]
    values = np.fromstring(text.translate(bytes.maketrans(b"f/", b"  ")), np.int64, sep=" ") if text else on_line
    firsts = np.flatnonzero(before == ord(" "))
    corners = values[firsts, None]
    if len(firsts) < len(values):
        corners = np.c_[corners, np.append(values, 0)[firsts + 1] * (np.append(before, 0)[firsts + 1] == ord("/"))]
    corner_places = np.flatnonzero(in_number[1:] & (letters[:-1] == ord(" ")))
    starts = np.searchsorted(corner_places, np.flatnonzero(letters == ord("f")))
    counts = np.maximum(np.diff(starts, append=len(corners)) - 2, 0)
    hubs = starts.repeat(counts)
    following = hubs + 1 + np.arange(len(hubs)) - (counts.cumsum() - counts).repeat(counts)
    return corners[np.c_[hubs, following, following + 1]], on_line.repeat(counts)


def _resolved(numbers: Faces, defined_on: Indices, used_on: Indices) -> Faces:
    """Numbers count from 1, or back from the last one defined so far."""
    return np.where(numbers < 0, numbers + np.searchsorted(defined_on, used_on)[:, None], numbers - 1)
