"""Reads PLY in text or either byte order, and writes it in binary."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import UInt8

from sartor.errors import BadInputError
from sartor.geometry.mesh import Faces

NAMES = {"int8": "char", "uint8": "uchar", "int16": "short", "uint16": "ushort", "int32": "int", "uint32": "uint"}
NAMES |= {"float32": "float", "float64": "double"}
TYPES = {name: kind for kind, old in NAMES.items() for name in (kind, old)}
ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}


@dataclass(frozen=True, eq=False)
class Ply:
    vertex: dict[str, np.ndarray]  # one column for each property
    faces: Faces = field(default_factory=lambda: np.empty((0, 3), np.int64))  # polygons are read as fans
    comments: list[str] = field(default_factory=list)

    def columns(self, *names: str) -> np.ndarray | None:
        return np.stack([self.vertex[name] for name in names], 1) if self.vertex.keys() >= set(names) else None

    def colours(self) -> UInt8[np.ndarray, "V 3"] | None:
        if (values := self.columns("red", "green", "blue")) is None:
            return None
        if values.dtype == np.uint8:
            return values
        white = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        return np.round(np.nan_to_num(values / white).clip(0, 1) * 255).astype(np.uint8)


def write_ply(ply: Ply) -> bytes:
    layout = [(name, column.dtype.newbyteorder("<")) for name, column in ply.vertex.items()]
    vertices, faces = np.rec.fromarrays(list(ply.vertex.values()), layout), np.empty(len(ply.faces), "u1, (3,)<i4")
    faces["f0"], faces["f1"] = 3, ply.faces
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {comment}" for comment in ply.comments)]
    header += [f"element vertex {len(vertices)}", *(f"property {NAMES[kind.name]} {name}" for name, kind in layout)]
    if len(faces):
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    return "\n".join([*header, "end_header\n"]).encode() + vertices.tobytes() + faces.tobytes()


def read_ply(data: bytes) -> Ply:
    try:
        return _parsed(data)
    except (ValueError, LookupError, OverflowError) as error:
        raise BadInputError("BAD_PLY", f"This is not a valid PLY file: {error}.") from None


@dataclass(frozen=True)
class _Property:
    name: str
    kind: str
    length_kind: str | None  # of a list


def _parsed(data: bytes) -> Ply:
    header, ending, _ = data[:65536].partition(b"\nend_header")
    if not (header.startswith(b"ply") and ending):
        raise ValueError("it has no PLY header")
    lines = [line.split() for line in header.decode(errors="replace").splitlines() if line.strip()]
    elements: list[tuple[str, int, list[_Property]]] = []
    for keyword, *words in lines:
        if keyword == "element":
            elements.append((words[0], int(words[1]), []))
        elif keyword == "property":
            elements[-1][2].append(
                _Property(words[-1], TYPES[words[-2]], TYPES[words[1]] if words[0] == "list" else None)
            )
    reader = _Reader(data[data.index(b"\n", len(header) + 1) + 1 :], {x[0]: x for x in lines}["format"][1])
    vertex: dict[str, np.ndarray] = {}
    faces = [np.empty((0, 3), np.int64)]
    for name, count, properties in elements:
        runs = list(reader.runs(count, properties))
        if name == "vertex":
            scalars = (x for x in properties if x.length_kind is None)
            vertex = {
                x.name: np.concatenate([np.empty(0, x.kind), *(run[x.name].astype(x.kind) for run in runs)])
                for x in scalars
            }
        elif name == "face":
            corners = "vertex_index" if any(x.name == "vertex_index" for x in properties) else "vertex_indices"
            for polygons in (run[corners] for run in runs):
                faces += [polygons[:, [0, k, k + 1]].astype(np.int64) for k in range(1, polygons.shape[1] - 1)]
    if not vertex.keys() >= set("xyz"):
        raise ValueError("its vertices have no x, y and z")
    triangles = np.vstack(faces)
    if ((triangles < 0) | (triangles >= len(vertex["x"]))).any():
        raise ValueError("a face names a vertex that does not exist")
    return Ply(vertex, triangles, [" ".join(words) for keyword, *words in lines if keyword == "comment"])


class _Reader:
    """Text is first turned into doubles, so that all encodings are read as binary."""

    def __init__(self, body: bytes, encoding: str) -> None:
        self._order, self._text, self._offset = ORDERS[encoding], encoding == "ascii", 0
        self._body = np.fromstring(body, sep=" ").tobytes() if self._text else body

    def runs(self, count: int, properties: list[_Property]) -> Iterator[np.ndarray]:
        """Rows, in runs whose lists have equal lengths: a file of triangles alone is read in a few steps."""
        attempt = 16
        while count > 0 and properties:
            layout = self._next_layout(properties)
            available = (len(self._body) - self._offset) // layout.itemsize
            if available < 1:
                raise ValueError("it ends before its last element")
            rows = np.frombuffer(self._body, layout, min(count, attempt, available), self._offset)
            for lengths in (rows[f"{x.name} length"] for x in properties if x.length_kind):
                rows = rows[: np.append(lengths != lengths[0], True).argmax()]
            self._offset, count, attempt = self._offset + rows.nbytes, count - len(rows), 8 * len(rows)
            yield rows

    def _next_layout(self, properties: list[_Property]) -> np.dtype:
        fields: list[tuple[str, np.dtype, tuple[int, ...]]] = []
        for one in properties:
            shape: tuple[int, ...] = ()
            if one.length_kind:
                offset = self._offset + np.dtype(fields).itemsize
                shape = (int(np.frombuffer(self._body, self._type(one.length_kind), 1, offset)[0]),)
                fields.append((f"{one.name} length", self._type(one.length_kind), ()))
            fields.append((one.name, self._type(one.kind), shape))
        return np.dtype(fields)

    def _type(self, kind: str) -> np.dtype:
        return np.dtype(self._order + np.dtype("float64" if self._text else kind).char)
