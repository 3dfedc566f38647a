"""Finds our joints in another rig, whatever it calls them."""

import re

from sartor.body.rig import SIDES
from sartor.errors import BadInputError
from sartor.formats.bvh import Clip

# From the end of each limb inwards, and the likeliest name first: `shoulder` is a collar bone in most rigs.
LIMBS = (
    {
        "hand": ("hand", "wrist"),
        "lower_arm": ("forearm", "lowerarm", "lowarm", "elbow", "radius"),
        "upper_arm": ("arm", "upperarm", "uparm", "shldr", "humerus", "shoulder"),
    },
    {
        "foot": ("ankle", "foot"),
        "lower_leg": ("lowerleg", "lowleg", "knee", "calf", "shin", "tibia", "leg"),
        "upper_leg": ("upleg", "upperleg", "thigh", "femur", "leg", "hip"),
    },
)
SIDE_WORDS = {word: side for side in SIDES for word in (side, side[0])}
EMPTY_WORDS = {"mixamorig", "bip", "j", "cc", "base", "def", "character", "bend", "joint", "jnt", "c", "m"}


def humanoid(clip: Clip) -> dict[str, int]:
    """The clip's joint for each of ours but the fingers."""
    meanings, found = [_meaning(name) for name in clip.names], {}

    def find(side: str, aliases: tuple[str, ...], among: list[int]) -> int:
        for joint in (x for alias in aliases for x in among if meanings[x] == (side, alias)):
            return joint
        wanted = " or ".join(repr(f"{side} {alias}".strip()) for alias in aliases)
        raise BadInputError("BAD_MOTION", f"The clip has no joint in the right place with a name like {wanted}.")

    everywhere = list(range(1, len(clip.names)))
    for side in SIDES:
        for limb in LIMBS:
            among = everywhere
            for name, aliases in limb.items():
                found[f"{side}_{name}"] = joint = find(side, aliases, among)
                among = ancestry(clip, joint)[1:-1]
        found[f"{side}_shoulder"] = clip.parents[found[f"{side}_upper_arm"]]
    # Rigs name and divide the spine in many ways, so its joints are told by their place in the hierarchy.
    spine = ancestry(clip, find("", ("head",), everywhere))
    hips, chest = (sum(x in spine for x in ancestry(clip, found[end])) - 1 for end in ("left_foot", "left_hand"))
    steps = {"hips": hips, "spine": hips + (chest - hips + 1) // 3, "chest": chest - (chest - hips + 1) // 3}
    return found | {
        name: spine[step] for name, step in (steps | {"upper_chest": chest, "neck": -2, "head": -1}).items()
    }


def _meaning(name: str) -> tuple[str, str]:
    """`mixamorig:LeftForeArm`, `forearm.L`, `lForeArm` and `Bip01 L Forearm` all mean the same."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name.rpartition(":")[2])]
    side = next((SIDE_WORDS[word] for word in words if word in SIDE_WORDS), "")
    part = "".join(word for word in words if word not in SIDE_WORDS and word not in EMPTY_WORDS)
    if not side and (run_on := re.match(r"left|right|l(?!eg|ow)|r(?!ad)", part)):
        return SIDE_WORDS[run_on[0]], part[run_on.end() :]
    return side, part


def ancestry(clip: Clip, joint: int) -> list[int]:
    line = [joint]
    while clip.parents[line[-1]] >= 0:
        line.append(clip.parents[line[-1]])
    return line[::-1]
