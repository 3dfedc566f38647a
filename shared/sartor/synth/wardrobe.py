"""Chooses what a synthetic person wears: template parameters, and details that no template has."""

from dataclasses import dataclass, field, replace

import numpy as np

from sartor.categories import Category
from sartor.garments.parameters import CUTS, EASES, OPENING_HEIGHTS, WRIST, Values, usual

# Bending stiffness of each cloth; see `Fabric`.
CLOTHS = {"silk": 0.002, "jersey": 0.004, "poplin": 0.008, "knit": 0.012, "denim": 0.02, "wool": 0.03, "leather": 0.04}


@dataclass(frozen=True)
class Design:
    """Lengths are metres on the mean body."""

    category: Category
    values: Values  # the template's parameters
    cloth: str = "jersey"
    thickness: float = 0.0015
    fullness: float = 0.0  # extra cloth round the body, as a share
    sweep: float = 0.0  # more of it for each metre below the waist
    slack: float = 0.0  # extra length of sleeves and legs, which stacks above the cuffs
    tucked_at: float | None = None  # the height of the waistband that holds it in
    cinched_at: float | None = None  # the height of a waist seam or belt
    hem_slope: tuple[float, float, float] = (0, 0, 0)  # how far the hem rises on the left, in front and at both sides
    pleats: int = 0
    wrinkling: float = 1.0  # from freshly ironed at 0
    sleeves_covered: bool = False
    details: frozenset[str] = field(default_factory=frozenset)  # collar, lapels, cuffs, ribbing, pockets, belt...


def random_designs(random: np.random.Generator) -> list[Design]:
    """From the innermost out."""
    pick = _Picker(random)
    if pick.chance(0.24):
        clothes = [_dress(pick)]
    else:
        lower = _skirt(pick) if pick.chance(0.3) else _pants(pick)
        top, rise = _top(pick), lower.values["rise"]
        if pick.chance(0.35):
            tucked = top.values | {"hem": rise - 0.07}
            top = replace(top, values=tucked, tucked_at=rise, hem_slope=(0, 0, 0), details=top.details - {"ribbing"})
            clothes = [top, lower]
        else:
            clothes = [lower, top]
    if pick.chance(0.4):
        sleeved = pick.chance(0.92)
        clothes = [_worn_under(design, sleeved) for design in clothes]
        clothes.append(_outer(pick, clothes, sleeved))
    pants = next((design.values for design in clothes if design.category is Category.PANTS), None)
    bare_shins = pants is None or pants["hem"] > 0.42
    lowest = min(design.values["hem"] for design in clothes)
    shaft = pick(0.16, 0.45) if bare_shins and lowest > 0.5 and pick.chance(0.25) else pick(0.04, 0.12)
    shaft = pick(0.1, 0.22) if bare_shins and lowest > 0.3 and pick.chance(0.2) else shaft
    wrinkling = pick(0, 0.3) if pick.chance(0.4) else 1.0
    clothes = [replace(x, wrinkling=wrinkling, slack=x.slack * (0.3 + 0.7 * wrinkling)) for x in clothes]
    feet = [_design(Category.SHOES, {"shaft": shaft, "ease": pick(0.001, 0.014)})]
    if bare_shins and pick.chance(0.25):
        feet.insert(0, _design(Category.HOSIERY, {"shaft": 0.77 if pick.chance(0.7) else shaft + pick(0.08, 0.2)}))
    return [*feet, *clothes, *([_hair(pick)] if pick.chance(0.96) else [])]


@dataclass(frozen=True)
class _Picker:
    random: np.random.Generator

    def __call__(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def among(self, *spans: tuple[float, float]) -> float:
        return self(*spans[self.random.integers(len(spans))])

    def name(self, *names: str) -> str:
        return names[self.random.integers(len(names))]

    def some(self, **shares: float) -> frozenset[str]:
        return frozenset(name for name, share in shares.items() if self.chance(share))

    def hem_slope(self, share: float, most: float) -> tuple[float, float, float]:
        left, front, sides = (self(low, most) * self.chance(share) for low in (-most, 0, 0))
        return left, front, sides


def _design(category: Category, values: Values) -> Design:
    spans = CUTS[category] | EASES[category]
    values = {name: min(max(x, spans[name].low), spans[name].high) for name, x in (usual(category) | values).items()}
    return Design(category, values)


def _bodice(pick: _Picker, looseness: float) -> Values:
    sleeve = pick.among((-0.04, 0.0), (0.08, 0.22), (0.08, 0.22), (0.3, WRIST), (WRIST - 0.02, WRIST + 0.01))
    low_neck = pick.chance(0.9 if sleeve < 0 else 0.45)
    return {
        "sleeve": sleeve,
        "collar": pick(-0.015, 0.005) if low_neck or pick.chance(0.7) else pick(0.01, 0.03),
        "neck_depth": pick(0.02, 0.12) * low_neck,
        "neck_width": pick(0.06, 0.105),
        "neck_roundness": pick.among((1, 1.3), (1.8, 3)),
        "strapless": float(sleeve < 0 and pick.chance(0.12)),
        "ease": 0.022 * looseness * pick(0.4, 1),
        "drape": min(1.0, pick(0.2, 0.7) + looseness),
        "sleeve_ease": 0.002 + 0.016 * looseness * pick(0.4, 1),
        "sleeve_drape": pick(0.2, 0.6) + 0.5 * looseness,
    }


def _top(pick: _Picker) -> Design:
    fitted = pick.chance(0.25)
    looseness = pick(0, 0.15 if fitted else 1)
    values = _bodice(pick, looseness) | {"hem": pick(1.02, 1.12) if pick.chance(0.08) else pick(0.8, 0.97)}
    values |= {"drape": pick(0, 0.2), "sleeve_drape": pick(0, 0.2)} if fitted else {}
    cloth = pick.name("jersey", "jersey", "poplin", "poplin", "silk", "knit")
    details = pick.some(ribbing=0.75 if cloth == "knit" else 0.1, cuffs=0.7)
    if cloth in ("poplin", "silk") and not values["strapless"] and pick.chance(0.8 if values["sleeve"] > 0 else 0.3):
        details = pick.some(collar=0.9, placket=0.9, cuffs=0.9, breast_pocket=0.4)
        values |= {"collar": pick(0.015, 0.03), "neck_depth": pick(0.01, 0.06), "neck_width": 0.06, "neck_roundness": 1}
    return replace(
        _design(Category.TOP, values),
        cloth=cloth,
        thickness=pick(0.003, 0.005) if cloth == "knit" else pick(0.001, 0.002),
        fullness=looseness * pick(0.02, 0.14),
        slack=pick(0.02, 0.16),
        hem_slope=pick.hem_slope(0.25, 0.05),
        details=details,
    )


def _skirting(pick: _Picker, design: Design) -> Design:
    """Straight, flared or pleated."""
    cut = pick.name("straight", "flared", "flared", "pleated")
    cloths = {"straight": ("denim", "poplin", "jersey", "leather"), "flared": ("silk", "jersey", "poplin")}
    flare = pick(0.0, 0.05) if cut == "straight" else pick(0.06, 0.24 if design.values["hem"] > 0.45 else 0.14)
    flare *= 1.7 if cut == "flared" and pick.chance(0.25) else 1
    return replace(
        design,
        values=design.values | {"flare": flare},
        cloth=pick.name(*cloths.get(cut, ("poplin", "knit"))),
        sweep={"straight": 0.05, "flared": pick(0.4, 1.5), "pleated": pick(0.1, 0.4)}[cut],
        pleats=int(pick(14, 26)) * (cut == "pleated"),
        hem_slope=pick.hem_slope(0.15, 0.1),
    )


def _dress(pick: _Picker) -> Design:
    looseness, fitted = pick(0, 0.7), pick.chance(0.65)
    values = _bodice(pick, looseness) | {"hem": pick.among((0.55, 0.7), (0.45, 0.65), (0.08, 0.45))}
    dress = replace(
        _design(Category.DRESS, values | ({"drape": pick(0, 0.2), "ease": pick(0, 0.006)} if fitted else {})),
        fullness=looseness * pick(0.02, 0.14),
        slack=pick(0.02, 0.12),
        cinched_at=pick(1.02, 1.12) if fitted else None,
        details=pick.some(belt=0.4 * fitted, cuffs=0.4),
    )
    return _skirting(pick, dress)


def _skirt(pick: _Picker) -> Design:
    values = {"hem": pick.among((0.58, 0.72), (0.42, 0.62), (0.08, 0.42)), "rise": pick(0.99, 1.09)}
    skirt = _design(Category.SKIRT, values | {"ease": pick(0, 0.005)})
    return _skirting(pick, replace(skirt, fullness=pick(0, 0.06), details=pick.some(belt=0.2)))


def _pants(pick: _Picker) -> Design:
    looseness = pick(0, 1)
    hem = pick(0.46, 0.73) if pick.chance(0.33) else pick(0.12, 0.26) if pick.chance(0.25) else pick(0.05, 0.1)
    values = {
        "hem": hem,
        "rise": pick(0.97, 1.07),
        "ease": 0.001 + 0.012 * looseness * pick(0.3, 1),
        "drape": 0.15 + looseness * pick(0.4, 0.85),
        "flare": pick(0.01, 0.07) * pick.chance(0.15),
    }
    return replace(
        _design(Category.PANTS, values),
        cloth=pick.name("denim", "denim", "denim", "poplin", "poplin", "jersey", "knit"),
        thickness=pick(0.0015, 0.003),
        fullness=looseness * pick(0.0, 0.07),
        slack=pick(0.03, 0.18) * (hem < 0.3),
        details=pick.some(belt=0.4, turn_ups=0.25, back_pockets=0.6, side_pockets=0.1),
    )


def _worn_under(design: Design, sleeves: bool) -> Design:
    """Outerwear presses skirts and sleeves in."""
    kept = {"flare": 0.5} | ({"sleeve_ease": 0.2, "sleeve_drape": 0.3} if sleeves else {})
    values = {name: value * kept.get(name, 1) for name, value in design.values.items()}
    return replace(design, values=values, sweep=design.sweep / 2, sleeves_covered=sleeves)


def _outer(pick: _Picker, beneath: list[Design], sleeved: bool) -> Design:
    def over(name: str) -> float:
        return max(design.values.get(name, 0) for design in beneath)

    hem = pick.among((0.78, 0.9), (0.78, 0.98), (0.42, 0.72))
    closed = pick.chance(0.55)
    if not closed:
        gaps = np.abs(pick(0.025, 0.06) + np.linspace(0, pick(-0.02, 0.06), len(OPENING_HEIGHTS))) + 0.01
    else:
        gaps = np.array([pick(0.02, 0.06), pick(-0.06, 0.02), -0.04, pick(-0.05, 0.01), pick(-0.05, 0.04)])
    belted = closed and hem < 0.75 and pick.chance(0.45)
    values = dict(zip(OPENING_HEIGHTS, gaps.tolist(), strict=True)) | {
        "hem": hem,
        "sleeve": pick(WRIST - 0.04, WRIST + 0.02) if sleeved else pick(-0.02, 0.0),
        "collar": pick(0.0, 0.03),
        "ease": over("ease") + pick(0.0, 0.012),
        "drape": max(over("drape"), pick(0, 0.3) if belted else pick(0.4, 1)),
        "flare": 0.7 * over("flare") + pick(0.01, 0.08),
        "sleeve_ease": over("sleeve_ease") + pick(0.0, 0.012),
        "sleeve_drape": max(over("sleeve_drape"), pick(0.5, 1)),
    }
    cloth = pick.name("wool", "wool", "denim", "leather", "knit", "poplin")
    tailored = cloth != "knit"
    details = pick.some(lapels=0.75 * tailored, collar=0.9 * tailored, hip_pockets=0.6, cuffs=0.4, buttons=0.7)
    return replace(
        _design(Category.OUTER, values),
        cloth=cloth,
        thickness=pick(0.003, 0.007),
        fullness=pick(0, 0.07),
        sweep=pick(0, 0.4) + 0.3 * max(design.sweep for design in beneath),
        slack=pick(0.03, 0.14),
        cinched_at=pick(1.03, 1.1) if belted else None,
        hem_slope=pick.hem_slope(0.12, 0.05),
        details=details | pick.some(quilting=0.5 * (cloth == "poplin")),
    )


def _hair(pick: _Picker) -> Design:
    values = {"fringe": pick(1.625, 1.68), "ease": pick(0.0, 0.012)}
    if pick.chance(0.5):
        back = pick(1.22, 1.5)
        locks = {name: max(back, pick(1.25, 1.55)) for name in ("left_lock", "right_lock")}
        return _design(Category.HAIR, values | locks | {"back": back, "sides": pick(1.45, 1.5)})
    short = _design(Category.HAIR, values | {"back": pick(1.51, 1.56), "sides": pick(1.56, 1.62)})
    return replace(short, details=pick.some(bun=0.25))
