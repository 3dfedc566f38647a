"""Reads motion clips in the Biovision Hierarchy format."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.errors import BadInputError

CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}


@dataclass(frozen=True, eq=False)
class Clip:
    """Lengths are in the file's own unit. Parents come before their children."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    offsets: Float[np.ndarray, "J 3"]  # from the parent, when nothing is rotated
    rotations: Float[np.ndarray, "T J 4"]  # quaternions x, y, z, w, relative to the parent
    root: Float[np.ndarray, "T 3"]
    frame_time: float  # seconds


def read_bvh(data: bytes) -> Clip:
    try:
        return _parsed(iter(data.decode("utf-8-sig").split()))
    except StopIteration:
        raise BadInputError("BAD_MOTION", "The BVH file ends before its motion begins.") from None
    except ValueError as error:
        raise BadInputError("BAD_MOTION", f"This is not a valid BVH file: {error}.") from None


def _parsed(words: Iterator[str]) -> Clip:
    _expect(words, "HIERARCHY")
    names, parents, offsets, channels = _skeleton(words)
    _expect(words, "MOTION", "Frames:")
    frames = int(next(words))
    _expect(words, "Frame", "Time:")
    frame_time, values, width = float(next(words)), np.array(list(words), float), sum(map(len, channels))
    if frames < 1 or len(values) != frames * width:
        raise ValueError(f"it declares {frames} frames of {width} channels and holds {len(values)} values")
    if not (np.isfinite(values).all() and np.isfinite(offsets).all() and 0 < frame_time < np.inf):
        raise ValueError("its offsets and values must be finite and its frame time positive")
    columns = iter(values.reshape(frames, width).T)
    rotations, root = [], np.tile(offsets[0], (frames, 1))
    for joint, own in enumerate(channels):
        rotation = Rotation.identity(frames)
        for channel, column in zip(own, columns, strict=False):
            if channel.endswith("rotation"):
                rotation = rotation * Rotation.from_euler(channel[0], column[:, None], degrees=True)
            elif joint == 0:
                root[:, "xyz".index(channel[0])] = column
        rotations.append(rotation.as_quat())
    return Clip(tuple(names), tuple(parents), np.array(offsets), np.stack(rotations, 1), root, frame_time)


def _skeleton(words: Iterator[str]) -> tuple[list[str], list[int], list[list[float]], list[list[str]]]:
    names: list[str] = []
    parents, offsets, channels, open_joints = [], [], [], [-1]
    while not names or len(open_joints) > 1:
        word = next(words)
        if word == "}" and names:
            open_joints.pop()
        elif word == "End" and names:
            _expect(words, "Site")
            _offset(words)
            _expect(words, "}")
        elif word == ("JOINT" if names else "ROOT"):
            parents.append(open_joints[-1])
            open_joints.append(len(names))
            names.append(next(words))
            offsets.append(_offset(words))
            _expect(words, "CHANNELS")
            channels.append([next(words).lower() for _ in range(int(next(words)))])
            if not CHANNELS.issuperset(channels[-1]):
                raise ValueError(f"joint {names[-1]} has an unknown channel")
        else:
            raise ValueError(f"{word[:20]!r} stands where a joint should")
    return names, parents, offsets, channels


def _offset(words: Iterator[str]) -> list[float]:
    _expect(words, "{", "OFFSET")
    return [float(next(words)) for _ in range(3)]


def _expect(words: Iterator[str], *expected: str) -> None:
    for wanted in expected:
        if (word := next(words)).lower() != wanted.lower():
            raise ValueError(f"{word[:20]!r} stands where {wanted!r} should")
