"""Turns a draped garment into a finer one with wrinkles, pleats, thickness, bands, collars and pockets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.categories import Category
from sartor.garments.parameters import NECK, WAIST
from sartor.garments.patterns import Chart
from sartor.geometry.cutting import trim
from sartor.geometry.mesh import (
    Edges,
    Faces,
    Points,
    Scalars,
    compacted,
    half_edges,
    open_sides,
    ramp,
    rim_edges,
    smoothed,
    unique_edges,
    unit,
    vertex_normals,
)
from sartor.geometry.segments import segment_hits
from sartor.geometry.subdividing import Subdivision, subdivided_corners, subdivision
from sartor.outfit import Layer, Outfit, joined
from sartor.synth.sewing import BAND, Garment, above_cuff, above_hem, below_waistband
from sartor.synth.wardrobe import CLOTHS, Design
from sartor.synth.wrinkles import strain, wrinkles

MOST_LIFT = 0.02
# name: the middle and half size of a patch on the left, and whether it is on the front
POCKETS = {
    "breast_pocket": (0.085, 1.27, 0.042, 0.048, True),
    "hip_pockets": (0.125, 0.96, 0.055, 0.03, True),
    "back_pockets": (0.085, 0.89, 0.055, 0.06, False),
    "side_pockets": (0.2, 0.68, 0.045, 0.07, True),
}


@dataclass(frozen=True, eq=False)
class _Sheet:
    """Part of a garment, as heights over the smooth, fine surface."""

    blend: sparse.csr_array
    lift: Scalars
    faces: Faces
    uv: Float[np.ndarray, "F 3 2"]

    def edge(self, lift: Scalars) -> _Sheet:
        """This sheet with a strip from its rim down to these heights, which shows its thickness."""
        sides = np.flatnonzero(open_sides(self.faces))
        top = half_edges(self.faces)[sides]
        rim, bottom = np.unique(top, return_inverse=True)
        quads = np.c_[top[:, ::-1], bottom.reshape(-1, 2) + len(self.lift)]
        uv = np.stack([np.roll(self.uv, -1, axis=1), self.uv], 2).reshape(-1, 2, 2)[sides]
        return _Sheet(
            sparse.vstack([self.blend, self.blend[rim]]).tocsr(),
            np.concatenate([self.lift, lift[rim]]),
            np.vstack([self.faces, quads[:, :3], quads[:, [0, 2, 3]]]),
            np.vstack([self.uv, uv[:, [0, 1, 1]], uv[:, [0, 1, 0]]]),
        )

    def patch(self, field: Scalars, rise: Scalars) -> _Sheet:
        """A second layer of cloth, where the field is positive."""
        used, faces = compacted(self.faces[(field[self.faces] > 0).any(1)])
        cut, faces = trim(faces, field[used])
        at_vertex = np.empty((len(field), 2))
        at_vertex[self.faces] = self.uv
        uv = at_vertex[used[cut.argmax(1)]][faces]
        over_seam = np.ptp(uv, axis=1).max(1) > 0.03
        uv[over_seam] = uv[over_seam, :1]
        beneath = cut @ self.lift[used]
        return _Sheet(cut @ self.blend[used], beneath + cut @ rise[used], faces, uv).edge(beneath)


def finished(outfit: Outfit, layer: Layer, garment: Garment, random: np.random.Generator) -> Layer:
    """`layer` is the garment as it lies in the draped outfit."""
    if garment.design.category in (Category.SHOES, Category.HOSIERY):
        return layer
    design, fine, draped = garment.design, subdivision(layer.faces), outfit.posed(layer)
    others = [other for other in outfit.layers if other is not layer]
    obstacles = np.vstack([outfit.posed(other) for other in others]), joined(others)[0]
    points, chart = _rounded(fine, draped, obstacles), fine.linear @ garment.chart
    edges, rest = unique_edges(fine.faces)[0], fine.smooth @ layer.vertices
    normals = unit(smoothed(vertex_normals(points, fine.faces), edges, 2))
    room = _headroom(obstacles, points, normals, edges)
    if garment.fabric is None:
        lift = _locks(design, chart, random)
        room = np.where(chart[:, 1] > 1.56, 0.1, room)
    else:
        strains = fine.linear @ strain(draped, layer.faces, garment.fabric.lengths, random)
        wavelength = 0.03 + 0.55 * CLOTHS[design.cloth] + random.uniform(0, 0.006)
        banded = _bands(design, chart)
        lift = design.wrinkling * wrinkles(points, normals, edges, strains, wavelength, random) * (1 - 0.8 * banded)
        if design.pleats or design.sweep > 0.4:  # wrinkles in the valleys of close folds would meet
            lift *= 0.4 + 0.6 * np.maximum(ramp(chart[:, 1], WAIST - 0.25, WAIST - 0.1), chart[:, 3] > 0)
        lift += design.thickness + 0.002 * banded + _pressed(design, chart)
    sheet = _Sheet(
        sparse.eye_array(len(points), format="csr"),
        0.8 * room * np.tanh(lift / (0.8 * room)),
        fine.faces,
        subdivided_corners(layer.uv),
    )
    sheets = [sheet.edge(np.zeros(len(points)))]
    for field, rise in _patches(design, chart, fine.faces):
        if (field > 0.004).sum() > 5:
            sheets.append(sheet.patch(field, np.minimum(rise, room - sheet.lift)))

    blend, lift = sparse.vstack([x.blend for x in sheets]), np.concatenate([x.lift for x in sheets])[:, None]
    starts = np.cumsum([0, *(len(x.lift) for x in sheets)])
    layer = replace(
        layer,
        vertices=(blend @ rest + lift * (blend @ vertex_normals(rest, fine.faces))).astype(np.float32),
        weights=rig.limited((blend @ fine.linear).astype(np.float32) @ layer.weights),
        morph=np.zeros((len(lift), 3), np.float32),
        faces=np.vstack([x.faces + start for x, start in zip(sheets, starts, strict=False)]),
        uv=np.vstack([x.uv for x in sheets]).astype(np.float32),
    )
    moves = blend @ points + lift * (blend @ normals) - outfit.posed(layer)
    return replace(layer, morph=outfit.unposed(layer, moves))


def _bands(design: Design, chart: Chart) -> Scalars:
    """1 on doubled cloth."""
    within = [below_waistband(design, chart)] if design.tucked_at is None else [np.ones(len(chart))]
    if design.details & {"cuffs", "ribbing"}:
        within.append(above_cuff(design, chart))
    if design.details & {"ribbing", "turn_ups"}:
        within.append(above_hem(design, chart))
    return ramp(np.min(within, 0), BAND + 0.004, BAND - 0.004)


def _pressed(design: Design, chart: Chart) -> Scalars:
    """Pleats, quilting and a shirt's placket."""
    x, y, z, reach = chart.T
    along = np.where(chart[:, 3] > 0, chart[:, 3], chart[:, 1])  # down a sleeve, or up the trunk
    turns = np.arctan2(x, 1.3 * (z - 0.02)) / (2 * np.pi) * design.pleats % 1
    lift = 0.014 * np.minimum(turns / 0.7, (1 - turns) / 0.3) * ramp(y, WAIST - 0.02, WAIST - 0.3) * (reach < 0)
    if "quilting" in design.details:
        lift += 0.012 * np.abs(np.sin(along * np.pi / 0.075)) ** 0.7
    if "placket" in design.details:
        lift += 0.002 * ramp(np.abs(x), 0.018, 0.012) * (z > 0.03)
    return lift


def _patches(design: Design, chart: Chart, faces: Faces) -> Iterator[tuple[Scalars, Scalars]]:
    """Where each lies, and how far it stands off the cloth."""
    x, y, z, reach = chart.T
    for name in sorted(design.details & POCKETS.keys()):
        across, height, half_width, half_height, in_front = POCKETS[name]
        inside = np.minimum(half_width - np.abs(np.abs(x) - across), half_height - np.abs(y - height))
        facing = (z > -0.02 if in_front else z < 0) & (reach < 0) & ((x > 0) | name.endswith("s"))
        yield np.where(facing, inside, -1), np.full(len(x), 0.003)
    rim = np.unique(rim_edges(faces))
    rim = rim[(np.abs(x[rim]) < 0.12) & (y[rim] > 1.18)]
    if design.details & {"collar", "lapels"} and len(rim):
        from_rim = KDTree(chart[rim, :3]).query(chart[:, :3], distance_upper_bound=0.12)[0].clip(max=0.12)
        rise = 0.002 + 0.16 * from_rim
        if "collar" in design.details:
            yield np.minimum(0.05 - from_rim, y - (NECK - 0.075) + 0.5 * np.minimum(np.abs(x) - 0.06, 0)), rise
        if "lapels" in design.details:
            yield np.min([0.42 * (y - 1.17) - from_rim, NECK - 0.085 - y, z], 0), 0.7 * rise


def _locks(design: Design, chart: Chart, random: np.random.Generator) -> Scalars:
    x, y, z, _ = chart.T
    angle = np.arctan2(x, z - 0.045) + random.uniform(0, 0.1) * np.sin(y * random.uniform(30, 70))
    locks = sum(np.sin(count * angle + random.uniform(0, 7) + 8 * y * random.normal()) for count in (5, 8, 13, 17))
    lift = 0.001 + design.wrinkling * random.uniform(0.0005, 0.002) * (locks + 4) * ramp(y, 1.71, 1.6)
    if "bun" in design.details:
        centre = np.array([0, random.uniform(1.58, 1.68), -0.035])
        lift += 0.055 * ramp(np.linalg.norm(chart[:, :3] - centre, axis=1), 0.06, 0.02)
    return lift


def _rounded(fine: Subdivision, draped: Points, obstacles: tuple[Points, Faces]) -> Points:
    """The smooth surface, except where that is too near another layer. The coarse one is known to be clear."""
    flat, smooth = fine.linear @ draped, fine.smooth @ draped
    bulge = smooth - flat
    blocked = segment_hits(flat, flat + 2 * bulge + 0.001 * unit(bulge), *obstacles).segment
    around = fine.faces[np.isin(fine.faces, blocked).any(1)]
    smooth[around] = flat[around]
    return smooth


def _headroom(obstacles: tuple[Points, Faces], points: Points, normals: Points, edges: Edges) -> Scalars:
    """How far each point can rise without meeting another layer, which may be rising towards it."""
    hits = segment_hits(points, points + 2 * MOST_LIFT * normals, *obstacles)
    clearance = 2 * MOST_LIFT * hits.share
    room = np.full(len(points), MOST_LIFT)
    np.minimum.at(room, hits.segment, np.where(hits.entering, 0.4, 0.7) * np.maximum(clearance - 0.002, 0))
    # A ray can slip past a finger or a hem that the face between two rays would meet.
    np.minimum.at(room, edges.ravel(), room[edges[:, ::-1].ravel()] + 0.001)
    return np.minimum(room, smoothed(room, edges, 3)) + 2e-4
