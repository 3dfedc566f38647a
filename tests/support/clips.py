"""A small BVH clip of someone striding."""

import numpy as np


def _joint(name, offset, *children):
    inner = " ".join(children) or "End Site { OFFSET 0 0 1 }"
    return f"JOINT {name} {{ OFFSET {' '.join(map(str, offset))} CHANNELS 2 Xrotation Zrotation {inner} }}"


def _chain(*links):
    return _joint(*links[0], *([_chain(*links[1:])] if links[1:] else []))


def stride(frames=13, seconds=0.6, strides=1):
    sides = (("Left", 1), ("Right", -1))
    legs = [
        _chain((f"{x}UpLeg", (9 * s, -5, 0)), (f"{x}Leg", (0, -42, 0)), (f"{x}Foot", (0, -42, 0))) for x, s in sides
    ]
    parts = (("Shoulder", 4), ("Arm", 14), ("ForeArm", 28), ("Hand", 25))
    arms = [_chain(*((x + part, (length * s, 0, 0)) for part, length in parts)) for x, s in sides]
    trunk = _joint(
        "Spine", (0, 15, 0), _joint("Chest", (0, 30, 0), *arms, _chain(("Neck", (0, 8, 0)), ("Head", (0, 9, 0))))
    )
    skeleton = f"ROOT Hips {{ OFFSET 0 0 0 CHANNELS 3 Xposition Yposition Zposition {' '.join(legs)} {trunk} }}"
    names = [words.split()[0] for words in skeleton.split("JOINT ")[1:]]
    rows = []
    for phase in np.linspace(0, strides, frames):
        swing = 38 * np.sin(np.pi * (phase - 0.5))
        turns = {
            "LeftUpLeg": (swing, 0),
            "RightUpLeg": (-swing, 0),
            "LeftLeg": (30 + swing / 2, 0),
            "RightLeg": (25, 0),
        }
        turns |= {"LeftArm": (-swing / 2, -88), "RightArm": (swing / 2, 88)}
        rows.append(" ".join(map(str, [0, 90, 60 * phase, *(x for name in names for x in turns.get(name, (0, 0)))])))
    head = f"HIERARCHY\n{skeleton}\nMOTION\nFrames: {frames}\nFrame Time: {seconds / max(frames - 1, 1)}\n"
    return (head + "\n".join(rows)).encode()
