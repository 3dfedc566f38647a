"""Reads a cloud as a table of text, by the names of its columns or else by their values."""

import io
import re

import numpy as np
from jaxtyping import Float

from sartor.errors import BadInputError
from sartor.scan import Cloud, Colours, Scan

_NUMBER = rb'"?(?:[-+]?\.?\d[-+.\de]*|[-+]?nan|[-+]?inf)"?'
_ROW = re.compile(rb"^[ \t]*%s(?:[ \t,;]+%s){2}" % (_NUMBER, _NUMBER), re.MULTILINE | re.IGNORECASE)
_DECIMAL_COMMAS = re.compile(rb"\d,\d+(?:e[-+]?\d+)?(?:;| +|\t)\s*-?\d", re.IGNORECASE)
_POINT, _NORMALS = ("x", "y", "z"), (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
_COLOURS = ("r", "g", "b"), ("red", "green", "blue"), ("rf", "gf", "bf")


def read_xyz(data: bytes) -> Scan:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    if not (first := _ROW.search(data[:65536])):  # what comes before it is a header
        raise BadInputError("NOT_A_SCAN", "The file is not a scan in one of PLY, OBJ, GLB or XYZ.")
    decimal_commas = _DECIMAL_COMMAS.search(data[first.start() : first.start() + 4096].replace(b"\n", b"|"))
    text = data[first.start() :].translate(bytes.maketrans(b',;"', b".  " if decimal_commas else b"   "))
    above = data[: first.start()].rstrip().rpartition(b"\n")[2].decode(errors="replace")
    names, width = re.findall(r'[^\s,;"#/]+', above.lower()), len(text[:4096].partition(b"\n")[0].split())
    # Taken for a header, a damaged first point would put every label a row out.
    if "#" not in above and 2 * sum(bool(re.fullmatch(r"[-+.\d]+", name)) for name in names) > width:
        raise BadInputError("BAD_SCAN", f"The line {above[:60]!r} is neither a header nor a row of numbers.")
    known = [x for x in (_POINT, *_NORMALS, *_COLOURS) if set(x) <= set(names)]
    columns = [names.index(x) for group in known for x in group] if _POINT in known and len(names) == width else None
    try:
        table = np.loadtxt(io.BytesIO(text), ndmin=2, encoding="latin-1", usecols=columns)
    except ValueError as error:
        raise BadInputError("BAD_SCAN", f"This is not a valid XYZ file: {str(error).partition(';')[0]}.") from None
    if table.shape[1] < 3:
        raise BadInputError("BAD_SCAN", "An XYZ file needs three numbers on each line.")
    normals = colours = None
    for start in range(3 + table.shape[1] % 3, table.shape[1], 3):
        triple = table[:, start : start + 3]
        if np.mean(np.abs(np.linalg.norm(triple[:: len(triple) // 1000 + 1], axis=1) - 1) < 0.02) > 0.8:
            normals = triple.astype(np.float32)
        elif not (triple < 0).any():
            colours = as_colours(triple)
    return Scan(Cloud(np.ascontiguousarray(table[:, :3]), normals, colours))


def as_colours(values: Float[np.ndarray, "N 3"]) -> Colours:
    """From numbers up to 1, 255 or 65,535."""
    values = np.nan_to_num(values)
    white = next((x for x in (1, 255) if values.max(initial=0) <= x), 65535)
    return (values * (255 / white)).clip(0, 255).round().astype(np.uint8)
