"""Reads motion clips in the Biovision Hierarchy format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.errors import BadInputError

CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}
MOST_JOINTS, MOST_FRAMES = 500, 15_000


@dataclass(frozen=True, eq=False)
class Clip:
    """Lengths are in the file's own unit. Parents come before their children."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    offsets: Float[np.ndarray, "J 3"]  # from the parent, when nothing is rotated
    rotations: Float[np.ndarray, "T J 4"]  # quaternions x, y, z, w, relative to the parent
    translations: Float[np.ndarray, "T J 3"]  # the offsets, but for joints with position channels
    frame_time: float  # seconds


def read_bvh(data: bytes) -> Clip:
    if not data.strip():
        raise BadInputError("BAD_MOTION", "The file is empty.")
    try:
        return _parsed(data.decode("utf-8-sig", "replace"))
    except StopIteration:
        raise BadInputError("BAD_MOTION", "The BVH file ends before its motion begins.") from None
    except ValueError as error:
        raise BadInputError("BAD_MOTION", f"This is not a valid BVH file: {error}.") from None


def _parsed(text: str) -> Clip:
    tokens = re.finditer(r"[{}:]|[^\s{}:]+", text)
    words = (token[0] for token in tokens)
    _expect(words, "HIERARCHY")
    names, parents, offsets, channels = _skeleton(words)
    _expect(words, "MOTION", "Frames", ":")
    if (frames := int(next(words))) > MOST_FRAMES:
        raise BadInputError("MOTION_TOO_LONG", f"The clip has {frames:,} frames, and the limit is {MOST_FRAMES:,}.")
    _expect(words, "Frame", "Time", ":")
    numbers, width = np.fromstring(text[next(tokens).start() :].replace(",", "."), sep=" "), sum(map(len, channels))
    frame_time, values = float(numbers[0]), numbers[1:]
    if frames < 1 or len(values) != frames * width:
        raise ValueError(f"it declares {frames} frames of {width} channels and holds {len(values)} values")
    if not (np.isfinite(numbers).all() and np.isfinite(offsets).all() and frame_time > 0):
        raise ValueError("its offsets and values must be finite and its frame time positive")
    columns = iter(values.reshape(frames, width).T)
    rotations, translations = [], np.tile(offsets, (frames, 1, 1))
    for joint, own in enumerate(channels):
        rotation = Rotation.identity(frames)
        for channel, column in zip(own, columns, strict=False):
            if channel.endswith("rotation"):
                rotation = rotation * Rotation.from_euler(channel[0], column[:, None], degrees=True)
            else:
                translations[:, joint, "xyz".index(channel[0])] = column
        rotations.append(rotation.as_quat())
    return Clip(tuple(names), tuple(parents), np.array(offsets), np.stack(rotations, 1), translations, frame_time)


def _skeleton(words: Iterator[str]) -> tuple[list[str], list[int], list[list[float]], list[list[str]]]:
    names: list[str] = []
    parents, offsets, channels, open_joints = [], [], [], [-1]
    while not names or len(open_joints) > 1:
        word = next(words)
        if word == "}" and names:
            open_joints.pop()
        elif word == "End" and names:
            _expect(words, "Site", "{")
            _offset(words)
            _expect(words, "}")
        elif word == ("JOINT" if names else "ROOT"):
            if len(names) == MOST_JOINTS:
                raise ValueError(f"it has more than {MOST_JOINTS} joints")
            parents.append(open_joints[-1])
            open_joints.append(len(names))
            names.append(" ".join(takewhile("{".__ne__, islice(words, 16))))
            offsets.append(_offset(words))
            _expect(words, "CHANNELS")
            channels.append([next(words).lower() for _ in range(min(int(next(words)), len(CHANNELS)))])
            if not CHANNELS.issuperset(channels[-1]):
                raise ValueError(f"joint {names[-1][:40]!r} has an unknown channel")
        else:
            raise ValueError(f"{word[:20]!r} stands where a joint should")
    return names, parents, offsets, channels


def _offset(words: Iterator[str]) -> list[float]:
    _expect(words, "OFFSET")
    return [float(next(words).replace(",", ".")) for _ in range(3)]


def _expect(words: Iterator[str], *expected: str) -> None:
    for wanted in expected:
        if (word := next(words)).lower() != wanted.lower():
            raise ValueError(f"{word[:20]!r} stands where {wanted!r} should")
