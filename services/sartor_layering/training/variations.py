"""Turns a synthetic scan into one of the many that other people, clothes and scanners would give."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy.spatial.transform import Rotation

from sartor.body.model import HEIGHT
from sartor.categories import CLOTH, Category
from sartor.geometry.mesh import Indices, Mask, Points, Scalars, ramp, unit
from sartor.layered_scan import NONE
from sartor_layering.training.sets import Example

Random = np.random.Generator


@dataclass(frozen=True, eq=False)
class Sample:
    points: Points
    normals: Points
    colours: Float[np.ndarray, "N 3"]
    layers: UInt8[np.ndarray, "N L"]
    body: Bool[np.ndarray, "N"]
    over_body: Float[np.ndarray, "N 4"]  # NaN where it is not known
    exact: Bool[np.ndarray, "N"]  # whether the point is still as far from the body as its labels say

    def at(self, rows: Indices) -> "Sample":
        return Sample(*(getattr(self, x.name).take(rows, 0) for x in fields(self)))

    def without(self, gone: Mask) -> "Sample":
        return self.at(np.flatnonzero(~gone))

    def plus(self, like: Indices, points: Points, normals: Points) -> "Sample":
        """With new points, labelled as some old ones are."""
        more = replace(self.at(like), points=points.astype(np.float32), normals=normals.astype(np.float32))
        more.over_body[:], more.exact[:] = np.nan, False
        return Sample(*(np.concatenate([getattr(self, x.name), getattr(more, x.name)]) for x in fields(self)))


def varied(example: Example, count: int, random: Random) -> Sample:
    """Of about `count` points, at about the standard height."""
    scan, count = example.scan, min(count, len(example.scan.points))
    rows = slice(start := int(random.integers(len(scan.points) - count + 1)), start + count)
    assert scan.normals is not None
    sample = Sample(
        scan.points[rows] * np.float32(HEIGHT / example.stature),
        scan.normals[rows],
        np.zeros((count, 3), np.float32) if scan.colours is None else scan.colours[rows] / np.float32(255),
        scan.layers[rows, :3].copy(),
        scan.body[rows],
        np.full((count, 4), np.nan, np.float32) if example.over_body is None else example.over_body[rows].astype("f4"),
        np.ones(count, bool),
    )
    for chance, change in _CHANGES:
        if random.random() < chance:
            sample = change(sample, random)
    return sample


def _refitted(sample: Sample, random: Random) -> Sample:
    """Thinner or thicker cloth, and bulkier hair and shoes."""
    lift = np.zeros(256, np.float32)
    lift[Category.TOP : Category.HOSIERY] = random.uniform(-0.005, 0.002) + random.normal(0, 0.001, 6)
    lift[Category.HAIR] = random.uniform(-0.006, 0.012)
    lifts, heights = lift[sample.layers[:, 0]], sample.points[:, 1] - sample.points[:, 1].min()
    lifts += (sample.layers[:, 0] == Category.SHOES) * ramp(heights, 0.14, 0.03) * random.uniform(0, 0.012)
    return _lifted(sample, lifts)


def _belled(sample: Sample, random: Random) -> Sample:
    """A skirt held far out, as a dress's more often is. It hides the legs, and may be seen from within."""
    visible, heights = sample.layers[:, 0], sample.points[:, 1] - sample.points[:, 1].min()
    skirted = np.isin(visible, (Category.DRESS, Category.SKIRT))
    trunk = sample.points[skirted & (np.abs(heights - 0.75) < 0.1)]
    plain = Category.OUTER not in visible and heights.max() > 1.55 and len(trunk) > 50
    if not plain or (Category.DRESS not in visible and random.random() < 0.75):
        return sample
    across = (sample.points - trunk.mean(0).astype(np.float32)) * np.array([1, 0, 1], np.float32)
    outward, angle = unit(across), np.arctan2(across[:, 0], across[:, 2])
    sleeve = (np.abs(sample.over_body[:, 0]) > 0.27) & (sample.over_body[:, 1] > 0.8)
    waist = random.uniform(1.0, 1.1)
    fall = np.maximum(waist - heights, 0) * (skirted & ~sleeve)
    if random.random() < 0.6:  # a bodice that hangs over its seam
        bodice = (visible == Category.DRESS) & ~sleeve & (heights > waist)
        sample = _lifted(sample, bodice * ramp(heights, waist + 0.3, waist) * random.uniform(0.003, 0.022))
    width, length, counts = random.uniform(0.05, 0.32), random.uniform(0.2, 0.6), random.integers(6, 20, 2)
    phases, depth = np.outer(angle, counts) + random.uniform(0, 7, 2), random.uniform(0, 0.04) * np.tanh(fall / 0.2)
    points = sample.points + outward * (width * np.tanh(fall / length) + depth * np.sin(phases).sum(1))[:, None]
    # The slopes that this adds, down the skirt and round it.
    down = (fall > 0) * width / length / np.cosh(fall / length) ** 2
    around = depth * (np.cos(phases) @ counts) / (np.linalg.norm(across, axis=1) + width)
    side = np.sign((sample.normals * outward).sum(1, keepdims=True))
    normals = unit(sample.normals + side * (np.outer(down, (0, 1, 0)) - around[:, None] * np.cross((0, 1, 0), outward)))
    sample = replace(
        sample, points=points.astype(np.float32), normals=normals.astype(np.float32), exact=sample.exact & (fall == 0)
    )
    sample.layers[fall > 0.1, 1:] = NONE
    under = ~skirted & (np.linalg.norm(across, axis=1) < 0.2) & (heights > heights[skirted].min()) & (heights < 0.75)
    inside = np.flatnonzero((fall > 0.15) & (random.random(len(fall)) < random.choice((0, 0, 0.5, 1))))
    lined = sample.plus(inside, points[inside] - 0.002 * normals[inside], -normals[inside])
    return lined.at(random.permutation(np.flatnonzero(~np.pad(under, (0, len(inside))))))


def _lapped(sample: Sample, random: Random) -> Sample:
    """A closed front whose one side lies over the other, so that an edge does not always end a garment."""
    visible, (x, y, z, _) = sample.layers[:, 0], np.nan_to_num(sample.over_body).T
    garment = Category.OUTER if Category.OUTER in visible else random.choice((*CLOTH[2:], Category.TOP, NONE, NONE))
    beyond = x * random.choice((-1, 1)) - random.normal(0, 0.035) - random.normal(0, 0.1) * (y - 1.0)
    lifts = random.uniform(0.003, 0.012) * (beyond > 0) * ramp(beyond, 0.15, 0.02) * (z > 0.04) * (visible == garment)
    return _lifted(sample, lifts)


def _banded(sample: Sample, random: Random) -> Sample:
    """A belt or a sash, on whatever cloth is outermost."""
    x, y, _, _ = np.nan_to_num(sample.over_body).T
    band = (np.abs(y - random.uniform(1.0, 1.12)) < random.uniform(0.012, 0.035)) & (np.abs(x) < 0.2)
    return _lifted(
        sample, random.uniform(0.003, 0.012) * band * np.isin(sample.layers[:, 0], (Category.OUTER, Category.DRESS))
    )


def _shortened(sample: Sample, random: Random) -> Sample:
    """Shorts cut higher than any template's: below the cut, their points sink to the skin."""
    x, y, _, gap = np.nan_to_num(sample.over_body).T
    pants = sample.layers[:, 0] == Category.PANTS
    cut = pants & (y < random.uniform(0.74, 0.8) + random.uniform(0, 0.35) * np.abs(x))
    if not cut.any() or y[pants].min() < 0.42 or np.quantile(gap[cut], 0.9) > 0.016:
        return sample
    sample = _lifted(sample, -gap * cut)
    sample.layers[cut], sample.over_body[cut, 3] = (Category.BODY, NONE, NONE), 0
    return sample


def _slicked(sample: Sample, random: Random) -> Sample:
    """Hair that lies flat on the scalp."""
    _, y, _, gap = np.nan_to_num(sample.over_body).T
    hair = sample.layers[:, 0] == Category.HAIR
    if not hair.any() or y[hair].min() < 1.45 or gap[hair].max() > 0.035:
        return sample
    return _lifted(sample, hair * (random.uniform(0.001, 0.004) - gap))


def _lifted(sample: Sample, lifts: Scalars) -> Sample:
    points = sample.points + lifts.astype(np.float32)[:, None] * sample.normals
    return replace(sample, points=points, exact=sample.exact & (lifts == 0))


def _soled(sample: Sample, random: Random) -> Sample:
    """Thick soles, seen from below."""
    floor = float(sample.points[:, 1].min())
    depth, low = (
        random.uniform(0, 0.025),
        (sample.layers[:, 0] == Category.SHOES) & (sample.points[:, 1] < floor + 0.09),
    )
    points = sample.points.copy()
    points[low, 1] -= depth * ramp(points[low, 1], floor + 0.04, floor)
    tops = np.flatnonzero(low & (sample.normals[:, 1] > random.uniform(0, 0.6)))
    soles = points[tops] * (1, 0, 1) + (0, floor - depth, 0)
    return replace(sample, points=points).plus(tops, soles, np.tile([0.0, -1, 0], (len(tops), 1)))


def _with_ponytail(sample: Sample, random: Random) -> Sample:
    hair = np.flatnonzero((sample.layers[:, 0] == Category.HAIR) & (sample.over_body[:, 1] > 1.56))
    if not len(hair):
        return sample
    root = hair[np.argmax(sample.points[hair] @ (0, random.uniform(0, 0.6), -1))]
    length, girth = random.uniform(0.08, 0.35), random.uniform(0.012, 0.04)
    count = int(len(sample.points) * np.pi * girth * length)
    along, angle = random.random(count), random.uniform(0, 2 * np.pi, count)
    normals = np.c_[np.cos(angle), np.zeros(count), np.sin(angle)]
    spine = sample.points[root] - np.c_[0 * along, length * along, girth * np.sqrt(along) + 0.01]
    return sample.plus(np.full(count, root), spine + girth * np.sin(0.4 + 2.6 * along)[:, None] * normals, normals)


def _pocketed(sample: Sample, random: Random) -> Sample:
    """A hand that is out of sight."""
    x, y = sample.over_body[:, :2].T
    along_arm = 0.68 * x * random.choice((-1, 1)) - 0.735 * (y - 1.37)
    return sample.without((np.abs(x) > 0.3) & (y > 0.7) & (along_arm > random.uniform(0.56, 0.66)))


def _holed(sample: Sample, random: Random) -> Sample:
    if random.random() < 0.25:  # one camera
        return sample.without(sample.normals @ unit(random.normal((0, 0, 1), (0.4, 0.1, 0.3))) < 0.1)
    centres = sample.points[: random.integers(1, 8)]
    distances = np.square(sample.points).sum(1)[:, None] - 2 * sample.points @ centres.T + np.square(centres).sum(1)
    return sample.without((distances < random.uniform(0.02, 0.08, len(centres)) ** 2).any(1))


def _warped(sample: Sample, random: Random) -> Sample:
    """Another build and stance."""
    waves = (random.normal(size=(3, 6)) * random.uniform(2, 7, 6)).astype(np.float32)
    pushes = (random.normal(size=(6, 3)) * random.uniform(0.01, 0.045) / np.linalg.norm(waves, axis=0)[:, None]).astype(
        "f4"
    )
    phases = sample.points @ waves + random.uniform(0, 7, 6).astype(np.float32)
    normals = sample.normals - (sample.normals @ pushes.T * np.cos(phases)) @ waves.T
    return replace(sample, points=sample.points + np.sin(phases) @ pushes, normals=normals)


def _noisier(sample: Sample, random: Random) -> Sample:
    noise = random.standard_normal((2, len(sample.points), 3), np.float32)
    points = sample.points + noise[0] * random.uniform(0, 0.0015)
    return replace(sample, points=points, normals=sample.normals + noise[1] * random.uniform(0, 0.1))


def _mirrored(sample: Sample, random: Random) -> Sample:
    flip = np.array([-1, 1, 1, 1], np.float32)
    points, normals = sample.points * flip[:3], sample.normals * flip[:3]
    return replace(sample, points=points, normals=normals, over_body=sample.over_body * flip)


def _stretched(sample: Sample, random: Random) -> Sample:
    stretch = np.exp(random.normal(0, (0.04, 0.02, 0.04))).astype(np.float32)
    return replace(sample, points=sample.points * stretch, normals=unit(sample.normals / stretch))


def askew(sample: Sample, random: Random) -> Sample:
    """As the compass might leave it."""
    yaw = random.normal(0, 40 if random.random() < 0.1 else 10)
    turn = Rotation.from_euler("yxz", [yaw, *random.normal(0, 2.5, 2)], degrees=True).as_matrix().astype(np.float32)
    return replace(sample, points=sample.points @ turn * random.normal(1, 0.02), normals=sample.normals @ turn)


def relit(sample: Sample, random: Random) -> Float[np.ndarray, "N 3"]:
    """Each layer in another tint, some all of one colour, with light baked in as a scanner's camera sees it."""
    visible, tints = sample.layers[:, 0], np.exp(random.normal(0, 0.25, (NONE, 1)) + random.normal(0, 0.15, (NONE, 3)))
    tints[Category.BODY] = np.exp(random.normal(0, 0.12) + random.normal(0, 0.04, 3))
    colours = sample.colours * tints.astype(np.float32)[visible]
    if random.random() < 0.2:
        colours[np.isin(visible, random.choice(range(Category.TOP, len(Category)), 4))] = random.random(3) ** 2
    light = 1 + sample.normals @ random.normal((0, 0.12, 0), 0.1).astype(np.float32)
    return (colours * light[:, None]).clip(0, 1)


_CHANGES: tuple[tuple[float, Callable[[Sample, Random], Sample]], ...] = (
    (0.5, _shortened),
    (0.5, _belled),
    (0.3, _slicked),
    (0.4, _lapped),
    (0.2, _banded),
    (0.45, _refitted),
    (0.4, _soled),
    (0.12, _with_ponytail),
    (0.2, _pocketed),
    (0.15, _holed),
    (0.75, _warped),
    (0.3, _noisier),
    (0.5, _mirrored),
    (1.0, _stretched),
)
