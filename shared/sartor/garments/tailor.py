"""Makes the layers of an outfit for one body."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sartor.body import rig
from sartor.body.model import BodyModel, Shape, shaped
from sartor.categories import CLOTH, Category
from sartor.garments import casings, cloth
from sartor.garments.blanks import arm_share
from sartor.garments.parameters import Values, style, usual
from sartor.garments.patterns import PATTERNS
from sartor.garments.shell import Shell
from sartor.geometry.cutting import largest_pieces
from sartor.geometry.mesh import Points, face_normals, unit
from sartor.geometry.unwrapping import unwrap
from sartor.outfit import Layer

OUTERWEAR_GAP = 0.006  # room for what is worn beneath


@dataclass(frozen=True, eq=False)
class Tailor:
    body: BodyModel
    shape: Shape

    _shells: dict[Category, Shell] = field(default_factory=dict, init=False, repr=False)
    _cuts: dict[tuple[Any, ...], Shell] = field(default_factory=dict, init=False, repr=False)

    def uncut(self, category: Category) -> Shell:
        if category not in self._shells:
            self._shells[category] = self._shaped(category)
        return self._shells[category]

    def _shaped(self, category: Category) -> Shell:
        match category:
            case Category.DRESS:
                return cloth.gown(self.body, self.shape)
            case Category.PANTS:
                return cloth.trousers(self.body, self.shape)
            case Category.SHOES:
                return casings.footwear(self.body, self.shape, gap=0.005)
            case Category.HOSIERY:
                return casings.footwear(self.body, self.shape, gap=0.002)
            case Category.HAIR:
                return casings.hair(self.body, self.shape)
            case _:
                gown, gap = self.uncut(Category.DRESS), OUTERWEAR_GAP * (category is Category.OUTER)
                return replace(gown, tight=gown.eased({"ease": gap, "sleeve_ease": gap}))

    def cut(self, category: Category, values: Values) -> Shell:
        if (key := (category, *values.items())) not in self._cuts:
            self._cuts[key] = self._cut(category, values)
        return self._cuts[key]

    def _cut(self, category: Category, values: Values) -> Shell:
        shell = self.uncut(category)
        for cut in PATTERNS[category]:
            shell = shell.trimmed(cut(shell.chart, values))
        if category in (*CLOTH, Category.HAIR):
            shell = shell.keeping(largest_pieces(shell.faces))
        return replace(shell, weights=rig.limited(shell.weights))

    def garment(self, category: Category, values: Values, *, unwrapped: bool = True) -> Layer:
        """One layer, regardless of the others. Parameters that are left out take their usual values."""
        values = usual(category) | values
        return self.sewn(category, values, self.cut(category, values), unwrapped=unwrapped)

    @staticmethod
    def sewn(category: Category, values: Values, shell: Shell, *, unwrapped: bool = True) -> Layer:
        vertices = shell.eased(values).astype(np.float32)
        uv = (_panel_uv(category, shell, vertices) if unwrapped else np.zeros((len(shell.faces), 3, 2))).astype(
            np.float32
        )
        still = np.zeros_like(vertices)
        return Layer(category, style(category, values), values, vertices, still, shell.weights, shell.faces, uv)

    def bare(self) -> Layer:
        body, vertices = self.body, shaped(self.body.vertex_basis, self.shape)
        values = {f"shape_{number}": float(value) for number, value in enumerate(self.shape)}
        return Layer(
            Category.BODY, body.source, values, vertices, np.zeros_like(vertices), body.weights, body.faces, body.uv
        )


def _panel_uv(category: Category, shell: Shell, vertices: Points) -> np.ndarray:
    """Front and back panels of the trunk and of each sleeve or leg; the left and right halves of a shoe."""
    faces = shell.faces
    x, y, z, reach = shell.chart[faces].mean(1).T
    grain = np.tile(cloth.UP, (len(faces), 1))
    if category in (Category.SHOES, Category.HOSIERY):
        sole = (y < 0.005) & (unit(face_normals(shell.tight, faces))[:, 1] < -0.9)
        grain[sole] = (0, 0, 1)
        outer_half = np.abs(x) > np.interp(y, (0.1, 0.5, 0.8), (0.148, 0.122, 0.1))
        return unwrap(vertices, faces, np.where(sole, 2, outer_half), grain)
    if category is Category.HAIR:
        return unwrap(vertices, faces, (z > 0.03).astype(int), grain)
    sleeve = (reach > 0.0) & (arm_share(shell.weights)[faces].mean(1) > 0.2)
    grain[sleeve, 0] = -0.9 * np.sign(x[sleeve])
    front = z > np.where(sleeve, 0.025 + 0.05 * reach, np.interp(y, (0.1, 0.5, 1.0, 1.4), (0.0, 0.02, 0.02, 0.01)))
    left_leg = (category is Category.PANTS) & (x > 0)
    return unwrap(vertices, faces, front + 2 * sleeve + 4 * left_leg, grain)
