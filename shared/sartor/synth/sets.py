"""Writes a set of subjects to a folder, in parallel, going on from where an earlier run stopped."""

import hashlib
import json
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sartor.body.loading import load_body
from sartor.body.model import KEYPOINT_JOINTS, BodyModel
from sartor.errors import BadInputError
from sartor.formats.bvh import read_bvh
from sartor.formats.glb import write_glb
from sartor.motion.retargeting import Motion, retarget
from sartor.synth.photos import Photo, photograph
from sartor.synth.scanner import scan
from sartor.synth.subjects import Subject, make_subject

SEEDS_A_SET = 1_000_000  # so that sets of different seeds share nobody
MANIFEST = "set.json"


@cache
def load_motions(body: BodyModel, *clips: Path) -> list[Motion]:
    motions = []
    for path in clips:
        try:
            motions.append(retarget(read_bvh(path.read_bytes()), body.joint_basis[0]))
        except BadInputError as error:
            raise BadInputError(error.reason, f"{path}: {error}") from None
    return motions


def write_set(
    folder: Path,
    count: int,
    seed: int,
    photos: int,
    clips: Sequence[Path],
    model_cache: Path,
    workers: int,
    draped: bool = True,
) -> Iterator[str]:
    """Yields each subject's name when it is on disk, those of earlier runs first."""
    load_motions(load_body(model_cache), *clips)  # a bad clip is refused before anything is written
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in clips]
    _claim(folder, {"seed": seed, "photos": photos, "clips": digests} | ({} if draped else {"draped": False}))
    missing = []
    for number in range(seed * SEEDS_A_SET, seed * SEEDS_A_SET + count):
        if (folder / "subjects" / f"{_name(number)}.json").exists():
            yield _name(number)
        else:
            missing.append(number)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), cv2.setNumThreads, (0,))
    try:
        for done in as_completed(
            [pool.submit(_write_subject, folder, x, photos, clips, model_cache, draped) for x in missing]
        ):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def subject_files(body: BodyModel, subject: Subject, photo_count: int = 1) -> dict[str, bytes]:
    """By their paths in a set. The record comes last. Photos after the first are of other fabrics."""
    name = _name(subject.seed)
    photos = {name: photograph(subject, 0)} if photo_count else {}
    photos |= {f"{name}-{n}": photograph(subject.redyed(body, n), n) for n in range(1, photo_count)}
    outfit = replace(subject.outfit, camera=photos[name].camera) if photos else subject.outfit
    return {
        **{f"{kind}/{title}.png": _png(x) for title, photo in photos.items() for kind, x in _pictures(photo).items()},
        f"scans/{name}.ply": scan(subject, 0).to_ply(),
        f"truth/{name}.glb": write_glb(outfit),
        f"subjects/{name}.json": json.dumps(_record(subject, photos), default=sorted).encode(),
    }


def _pictures(photo: Photo) -> dict[str, np.ndarray]:
    return {
        "photos": photo.image,
        "labels": photo.labels,
        "alpha": photo.alpha,
        "front_normals": np.round(127.5 * (photo.front_normals + 1)).astype(np.uint8),
        "back_normals": np.round(127.5 * (photo.back_normals + 1)).astype(np.uint8),
        "depth": np.round(1000 * photo.depth).astype(np.uint16),
    }


def _name(seed: int) -> str:
    return f"{seed:07d}"


def _claim(folder: Path, manifest: dict[str, Any]) -> None:
    text = json.dumps(manifest)
    if (folder / MANIFEST).exists():
        if (folder / MANIFEST).read_text() != text:
            raise BadInputError(
                "BAD_OUTPUT", f"{folder} holds a set made with another seed, number of photos, clips or drape."
            )
    elif folder.exists() and any(folder.iterdir()):
        raise BadInputError("BAD_OUTPUT", f"{folder} is not empty, and is not a synthetic set.")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MANIFEST).write_text(text)


def _write_subject(folder: Path, seed: int, photos: int, clips: Sequence[Path], model_cache: Path, draped: bool) -> str:
    body = load_body(model_cache)
    subject = make_subject(body, seed, motions=load_motions(body, *clips), draped=draped)
    for name, data in subject_files(body, subject, photos).items():
        draft = (folder / name).with_suffix(".part")
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(data)
        draft.replace(folder / name)
    return _name(seed)


def _png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)[1].tobytes()


def _record(subject: Subject, photos: dict[str, Photo]) -> dict[str, Any]:
    return {
        "seed": subject.seed,
        "height_m": subject.outfit.height_m,
        "shape": subject.shape.tolist(),
        "stance": subject.stance,
        "angles": subject.angles.tolist(),
        "layers": [
            asdict(design) | {"category": layer.category.label, "style": layer.style}
            for layer, design in zip(subject.outfit.layers[1:], subject.designs, strict=True)
        ],
        "photos": {name: _photo_record(photo) for name, photo in photos.items()},
    }


def _photo_record(photo: Photo) -> dict[str, Any]:
    camera = photo.camera
    return {
        "camera": {"to_world": camera.to_world.tolist(), "focal": camera.focal, "size": camera.size, "yaw": photo.yaw},
        "keypoints": dict(zip(KEYPOINT_JOINTS, photo.keypoints.tolist(), strict=True)),
    }
