"""A garment shaped to one body, before or after it is cut."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from sartor.garments.parameters import Values
from sartor.geometry.cutting import trim
from sartor.geometry.mesh import Faces, Points, Scalars, compacted


@dataclass(frozen=True, eq=False)
class Shell:
    tight: Float[np.ndarray, "V 3"]  # with no ease
    eases: dict[str, Points]  # how each vertex moves for one unit of each ease parameter
    weights: Float[np.ndarray, "V J"]
    chart: Float[np.ndarray, "V 4"]  # what cuts are drawn on: position on the mean body, and distance down the arm
    faces: Faces

    def eased(self, values: Values) -> Points:
        return self.tight + sum(values.get(name, 0.0) * move for name, move in self.eases.items())

    def trimmed(self, field: Scalars) -> Shell:
        if (field > 0).all():
            return self
        cut, faces = trim(self.faces, field)
        eases = {name: cut @ move for name, move in self.eases.items()}
        return Shell(cut @ self.tight, eases, cut @ self.weights, cut @ self.chart, faces)

    def keeping(self, faces: Faces) -> Shell:
        used, faces = compacted(faces)
        eases = {name: move[used] for name, move in self.eases.items()}
        return Shell(self.tight[used], eases, self.weights[used], self.chart[used], faces)
