"""A scan whose every point knows the layers at and beneath it, and its PLY file."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Float, UInt8

from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.ply import Ply, read_ply, write_ply
from sartor.geometry.mesh import Faces, Indices

FORMAT_VERSION = 1
NONE = 255
SLOTS = ("visible", "hidden1", "hidden2")
POSITION, NORMAL, COLOUR = ("x", "y", "z"), ("nx", "ny", "nz"), ("red", "green", "blue")


@dataclass(frozen=True, eq=False)
class LayeredScan:
    points: Float[np.ndarray, "N 3"]
    layers: UInt8[np.ndarray, "N L"]  # categories from the visible one in, then NONE; a covered body is not listed
    body: Bool[np.ndarray, "N"]  # the body is at the point or close beneath it
    styles: dict[Category, str] = field(default_factory=dict)
    normals: Float[np.ndarray, "N 3"] | None = None
    colours: UInt8[np.ndarray, "N 3"] | None = None
    faces: Faces = field(default_factory=lambda: np.empty((0, 3), np.int64))
    upright: Float[np.ndarray, "3 3"] | None = None  # its rows are the person's left, up and forwards

    def at(self, rows: Indices) -> LayeredScan:
        normals, colours = (None if x is None else x[rows] for x in (self.normals, self.colours))
        return LayeredScan(self.points[rows], self.layers[rows], self.body[rows], self.styles, normals, colours)

    def to_ply(self, labels: UInt8[np.ndarray, "N K"] | None = None) -> bytes:
        """The file keeps the three outermost layers. `labels` are a strategy's."""
        groups = (
            (POSITION, self.points, self.points.dtype),
            (NORMAL, self.normals, np.float32),
            (COLOUR, self.colours, np.uint8),
            (SLOTS, self.layers, np.uint8),
            (("body",), self.body[:, None], np.uint8),
            ([f"layer{k}" for k in range(1, 1 if labels is None else 1 + labels.shape[1])], labels, np.uint8),
        )
        vertex = {
            name: values[:, column].astype(kind)
            for names, values, kind in groups
            if values is not None
            for column, name in enumerate(names)
        }
        comments = [
            f"sartor format {FORMAT_VERSION}",
            *(f"style {x.label} {style}" for x, style in self.styles.items()),
        ]
        if self.upright is not None:
            comments.append(" ".join(["upright", *(f"{x:.5f}" for x in self.upright.flat)]))
        return write_ply(Ply(vertex, self.faces, comments))

    @classmethod
    def from_ply(cls, data: bytes) -> LayeredScan:
        ply = read_ply(data)
        points, layers, body = (ply.columns(*names) for names in (POSITION, SLOTS, ("body",)))
        if points is None or layers is None or body is None:
            raise BadInputError(
                "BAD_SCAN", f"A layered scan needs the properties x, y, z, {', '.join(SLOTS)} and body."
            )
        if not np.isin(layers, [*Category, NONE]).all():
            raise BadInputError("BAD_SCAN", "The scan's layers hold a number that is no category.")
        prefixes = {category: f"style {category.label} " for category in Category}
        styles = {
            k: x.removeprefix(start) for k, start in prefixes.items() for x in ply.comments if x.startswith(start)
        }
        normals = ply.columns(*NORMAL)
        normals = None if normals is None else normals.astype(np.float32)
        return cls(points.astype(np.float32), layers.astype(np.uint8), body[:, 0] > 0, styles, normals, ply.colours())
