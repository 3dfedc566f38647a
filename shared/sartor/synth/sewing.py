"""Makes up a design for one body: its layer at rest, and how much cloth there is to drape."""

from dataclasses import dataclass, replace

import numpy as np

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.drape.fabric import Fabric
from sartor.garments.blanks import arm_direction
from sartor.garments.parameters import ARMPIT, ELBOW, HIP, KNEE, WAIST
from sartor.garments.patterns import Chart
from sartor.garments.shell import Shell
from sartor.garments.tailor import Tailor
from sartor.geometry.cutting import largest_pieces
from sartor.geometry.mesh import Points, Scalars, ramp, smoothed, unique_edges, unit, vertex_normals
from sartor.outfit import Layer
from sartor.synth.wardrobe import CLOTHS, Design

BAND = 0.04  # the width of cuffs, ribbing and waistbands


@dataclass(frozen=True, eq=False)
class Garment:
    design: Design
    layer: Layer
    chart: Chart  # at each of the layer's vertices
    fabric: Fabric | None  # shoes, hosiery and hair don't drape


def sewn(tailor: Tailor, design: Design, seated: bool, random: np.random.Generator) -> Garment:
    shell = tailor.cut(design.category, design.values)
    if any(design.hem_slope):
        shell = shell.trimmed(above_hem(design, shell.chart))
        shell = shell.keeping(largest_pieces(shell.faces))
        shell = replace(shell, weights=rig.limited(shell.weights))
    if design.category not in CLOTH:
        return Garment(design, tailor.sewn(design.category, design.values, shell), shell.chart, None)
    gripped = _gripped(design, shell.chart)
    taken_in = replace(shell, eases={name: move * (1 - gripped[:, None]) for name, move in shell.eases.items()})
    layer = tailor.sewn(design.category, design.values, taken_in)
    grain = _grain(shell, tailor.body.joint_basis[0])
    stiffness = CLOTHS[design.cloth] * random.uniform(0.7, 1.4) * (1 + 3 * gripped)
    stiffness /= (1 + _sweep(design, shell.chart)) ** 2  # its faces grow wider than the solver takes them to be
    lengths = _lengths(design, shell, layer.vertices, grain, gripped, random)
    memory = 0.6 if design.category is Category.OUTER else 0.2
    return Garment(
        design, layer, shell.chart, Fabric(lengths, stiffness, _hold(design, shell.chart, seated), 0.08, memory)
    )


def above_hem(design: Design, chart: Chart) -> Scalars:
    """How far up from the hem, which may slope. Sleeves are far above it."""
    angle = np.arctan2(chart[:, 0], chart[:, 2] - 0.02)
    rises = np.c_[np.sin(angle) * np.sign(design.hem_slope[0]) + 1, np.cos(angle) + 1, 2 * np.sin(angle) ** 4] / 2
    rise = np.minimum(rises @ np.abs(design.hem_slope), max(0.0, 0.72 - design.values["hem"]) or 0.06)
    return np.where(chart[:, 3] > 0, 1.0, chart[:, 1] - design.values["hem"] - rise + 1e-4)


def above_cuff(design: Design, chart: Chart) -> Scalars:
    """How far from the end of a long sleeve or trouser leg."""
    if design.category is Category.PANTS and design.values["hem"] < KNEE - 0.1:
        return above_hem(design, chart)
    sleeve = design.values.get("sleeve", 0)
    return np.where((chart[:, 3] > 0) & (sleeve > ELBOW), sleeve - chart[:, 3], 1.0)


def below_waistband(design: Design, chart: Chart) -> Scalars:
    """How far from the top of a skirt or trousers, or from where a top or dress is held in."""
    x, y, z, reach = chart.T
    if design.cinched_at is not None:
        return np.where(reach > 0, 1.0, np.abs(y - design.cinched_at) + BAND / 2)
    if design.tucked_at is not None:
        return np.where(reach > 0, 1.0, y + 0.08 * z - design.tucked_at + BAND)
    return design.values["rise"] - y - 0.08 * z if "rise" in design.values else np.ones_like(x)


def _gripped(design: Design, chart: Chart) -> Scalars:
    """1 where a band draws the cloth in to what is beneath."""
    grips = [ramp(below_waistband(design, chart), BAND + 0.05, BAND)]
    if "cuffs" in design.details and design.category is not Category.OUTER:
        grips.append(0.8 * ramp(above_cuff(design, chart), BAND + 0.03, BAND))
    if "ribbing" in design.details:
        grips.append(0.8 * ramp(above_hem(design, chart), BAND + 0.05, BAND))
    return np.max(grips, 0)


def _hold(design: Design, chart: Chart, seated: bool) -> Scalars:
    """Stands in for friction: on shoulders, at bands and cuffs, and on the seat."""
    _, y, z, reach = chart.T
    top = ARMPIT - 0.06 if design.values.get("strapless") else ARMPIT + 0.07
    holds = [
        0.02 * ramp(y, top, top + 0.06) * (reach < 0.03),
        0.06 * ramp(below_waistband(design, chart), BAND + 0.015, BAND),
        0.008 * ramp(above_cuff(design, chart), BAND, 0.01) + 0.0015 * ramp(above_cuff(design, chart), 0.35, 0.1),
        0.01 * ramp(above_hem(design, chart), BAND, 0.01) * ("ribbing" in design.details),
        0.03 * ramp(reach, -0.08, 0.0) * design.sleeves_covered,
        0.01 * seated * (reach < 0) * ramp(z, 0.02, -0.04) * ramp(y, HIP, HIP - 0.08) * ramp(y, KNEE, KNEE + 0.1),
    ]
    return np.max(holds, 0)


def _grain(shell: Shell, joints: Points) -> Points:
    """The direction of the cloth's length: down the trunk and legs, and along the sleeves."""
    along_arm = arm_direction(joints, "left") * np.c_[np.sign(shell.chart[:, 0]), np.ones((len(shell.chart), 2))]
    on_sleeve = ramp(shell.chart[:, 3], -0.02, 0.08)[:, None]
    grain, normals = on_sleeve * along_arm + (1 - on_sleeve) * (0, -1, 0), vertex_normals(shell.tight, shell.faces)
    return unit(grain - normals * (grain * normals).sum(1, keepdims=True))


def _sweep(design: Design, chart: Chart) -> Scalars:
    fall = np.maximum((design.cinched_at or WAIST) - 0.05 - chart[:, 1], 0) * ramp(chart[:, 3], 0.0, -0.04)
    return design.sweep * np.minimum(fall, 0.35 + 0.25 * fall)


def _lengths(
    design: Design, shell: Shell, vertices: Points, grain: Points, gripped: Scalars, random: np.random.Generator
) -> Scalars:
    _, y, _, reach = shell.chart.T
    edges, on_trunk = unique_edges(shell.faces)[0], ramp(reach, 0.0, -0.04)
    hanging = np.maximum(ramp(y, ARMPIT + 0.1, ARMPIT - 0.08), ramp(reach, 0.0, 0.1))
    wider = design.fullness * hanging + _sweep(design, shell.chart)
    from_cuff = above_cuff(design, shell.chart)
    longer = design.slack * (0.6 * ramp(from_cuff, 0.3, 0.05) + 0.4 * ramp(from_cuff, 0.75, 0.45))
    if design.tucked_at is not None:
        bloused = ramp(y, design.tucked_at + 0.2, design.tucked_at + 0.05) * on_trunk
        longer, wider = longer + 1.5 * design.slack * bloused, wider + 0.1 * bloused
    # No cloth is cut quite true, and this decides where the folds fall.
    uneven = smoothed(random.normal(size=(len(y), 2)), edges, 12)
    free = (1 - gripped) * (on_trunk if design.sleeves_covered else 1)
    scales = 1 + (np.c_[longer, wider] + 0.012 * uneven / uneven.std()) * free[:, None]
    scales = scales[edges].mean(1)
    vectors = vertices[edges[:, 1]] - vertices[edges[:, 0]]
    squared = (vectors**2).sum(1)
    along = np.minimum((vectors * unit(grain[edges].sum(1))).sum(1) ** 2, squared)
    return np.sqrt(along * scales[:, 0] ** 2 + (squared - along) * scales[:, 1] ** 2)
