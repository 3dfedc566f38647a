"""What can vary in each kind of garment. Lengths are metres on the mean body; heights are from the floor."""

from dataclasses import dataclass

from sartor.categories import Category

WAIST, HIP, CROTCH, KNEE = 1.04, 0.90, 0.81, 0.50
ARMPIT, NECK = 1.27, 1.44
ELBOW, WRIST = 0.26, 0.49  # from the shoulder joint


@dataclass(frozen=True)
class Range:
    usual: float
    low: float
    high: float


Values = dict[str, float]

_BODICE = {
    "sleeve": Range(0.14, -0.05, WRIST + 0.03),  # below zero, the armhole eats into the shoulder and leaves a strap
    "collar": Range(0.0, -0.02, 0.03),
    "neck_depth": Range(0.0, 0.0, 0.2),
    "neck_width": Range(0.075, 0.06, 0.115),
    "neck_roundness": Range(2.0, 1.0, 3.0),  # 1 is a V
    "strapless": Range(0.0, 0.0, 1.0),
}
# Half the gap down an open front, at these heights. Below zero it is closed.
OPENING_HEIGHTS = {"gap_neck": 1.40, "gap_chest": 1.22, "gap_waist": WAIST, "gap_hip": 0.85, "gap_knee": KNEE}
_OPENING = {name: Range(0.04, -0.06, 0.2) for name in OPENING_HEIGHTS} | {"gap_shift": Range(0.0, -0.08, 0.08)}
# How far from the middle the hair's front edge is, at these heights.
PARTING_HEIGHTS = {"chest": 1.3, "jaw": 1.47, "temple": 1.6}

# These decide where the cloth ends, so they change the mesh.
CUTS: dict[Category, dict[str, Range]] = {
    Category.TOP: {"hem": Range(0.93, 0.6, 1.17), **_BODICE},
    Category.DRESS: {"hem": Range(0.6, 0.04, 0.8), **_BODICE},
    Category.OUTER: {
        "hem": Range(0.82, 0.15, 1.17),
        "sleeve": Range(WRIST, -0.03, WRIST + 0.03),
        "collar": Range(0.025, -0.01, 0.03),
        **_OPENING,
    },
    Category.SKIRT: {"hem": Range(0.58, 0.04, 0.79), "rise": Range(1.02, 0.94, 1.14)},
    Category.PANTS: {"hem": Range(0.08, 0.03, 0.77), "rise": Range(1.0, 0.93, 1.14)},
    Category.SHOES: {"shaft": Range(0.085, 0.035, 0.72)},
    Category.HOSIERY: {"shaft": Range(0.74, 0.12, 0.77)},
    Category.HAIR: {
        "fringe": Range(1.665, 1.61, 1.68),
        "sides": Range(1.59, 1.45, 1.63),
        "back": Range(1.53, 1.15, 1.56),
        "left_lock": Range(1.62, 1.15, 1.64),
        "right_lock": Range(1.62, 1.15, 1.64),
        **{
            f"{side}_{name}": Range(0.07, 0.015 if name == "chest" else 0.035, 0.11)
            for side in ("left", "right")
            for name in PARTING_HEIGHTS
        },
    },
}

_SLEEVES = {"sleeve_ease": Range(0.004, 0.0, 0.05), "sleeve_drape": Range(0.4, 0.0, 1.3)}

# These decide how far the cloth stands off the body. Vertices are linear in them.
# `drape` runs from following the body at 0 to hanging straight down at 1; `flare` is width gained a metre of fall.
EASES: dict[Category, dict[str, Range]] = {
    Category.TOP: {"ease": Range(0.005, 0.0, 0.05), "drape": Range(0.6, 0.0, 1.0), **_SLEEVES},
    Category.DRESS: {
        "ease": Range(0.003, 0.0, 0.05),
        "drape": Range(0.3, 0.0, 1.0),
        "flare": Range(0.05, 0.0, 0.45),
        **_SLEEVES,
    },
    Category.OUTER: {
        "ease": Range(0.008, 0.0, 0.06),
        "drape": Range(0.8, 0.0, 1.0),
        "flare": Range(0.04, 0.0, 0.3),
        "sleeve_ease": Range(0.006, 0.0, 0.05),
        "sleeve_drape": Range(0.6, 0.0, 1.3),
    },
    Category.SKIRT: {"ease": Range(0.001, 0.0, 0.02), "flare": Range(0.06, 0.0, 0.5)},
    Category.PANTS: {"ease": Range(0.003, 0.0, 0.03), "drape": Range(0.3, 0.0, 1.0), "flare": Range(0.0, 0.0, 0.12)},
    Category.SHOES: {"ease": Range(0.002, 0.0, 0.015)},
    Category.HOSIERY: {},
    Category.HAIR: {"ease": Range(0.008, 0.0, 0.05)},
}

# Set to 1 on the garment that a hand is inside of, in the photo's pose.
POCKETS = {"left": "holds_left_hand", "right": "holds_right_hand"}


def usual(category: Category) -> Values:
    return {name: span.usual for name, span in (CUTS[category] | EASES[category]).items()}


# From the least cloth to the most.
STYLES = {
    Category.TOP: ("tank top", "t-shirt", "long shirt"),
    Category.OUTER: ("vest", "jacket", "coat"),
    Category.PANTS: ("shorts", "long pants"),
    Category.SKIRT: ("mini skirt", "midi skirt", "maxi skirt"),
    Category.DRESS: ("mini dress", "midi dress", "maxi dress"),
    Category.SHOES: ("shoes", "boots"),
    Category.HOSIERY: ("socks", "stockings"),
    Category.HAIR: ("short hair", "long hair"),
}


def style(category: Category, values: Values) -> str:
    """The finer name that follows from the cut."""
    match category:
        case Category.TOP:
            longer = [values["sleeve"] > 0.04, values["sleeve"] > ELBOW]
        case Category.OUTER:
            longer = [values["sleeve"] >= 0.04, values["sleeve"] >= 0.04 and values["hem"] < 0.72]
        case Category.PANTS:
            longer = [values["hem"] <= 0.42]
        case Category.SKIRT | Category.DRESS:
            longer = [values["hem"] <= 0.58, values["hem"] <= 0.22]
        case Category.SHOES:
            longer = [values["shaft"] > 0.14]
        case Category.HOSIERY:
            longer = [values["shaft"] > KNEE]
        case _:
            longer = [values["back"] < NECK]
    return STYLES[category][sum(longer)]
