"""Reads a cloud as a table of text: x, y and z, then perhaps an intensity, a colour and a normal in either order."""

import io
import re

import numpy as np
from jaxtyping import Float

from sartor.errors import BadInputError
from sartor.scan import Cloud, Colours, Scan

_NUMBER = rb'"?(?:[-+]?\.?\d[-+.\de]*|[-+]?nan|[-+]?inf)"?'
_ROW = re.compile(rb"^[ \t]*%s(?:[ \t,;]+%s){2}" % (_NUMBER, _NUMBER), re.MULTILINE | re.IGNORECASE)
_DECIMAL_COMMAS = re.compile(rb"\d,\d+(?:e[-+]?\d+)?(?:;| +|\t)\s*-?\d", re.IGNORECASE)


def read_xyz(data: bytes) -> Scan:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    if not (first := _ROW.search(data[:65536])):  # what comes before it is a header
        raise BadInputError("NOT_A_SCAN", "The file is not a scan in one of PLY, OBJ, GLB or XYZ.")
    decimal_commas = _DECIMAL_COMMAS.search(data[first.start() : first.start() + 4096].replace(b"\n", b"|"))
    text = data[first.start() :].translate(bytes.maketrans(b',;"', b".  " if decimal_commas else b"   "))
    try:
        table = np.loadtxt(io.BytesIO(text), ndmin=2, encoding="latin-1")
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
