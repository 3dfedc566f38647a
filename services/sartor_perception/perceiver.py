"""Perception from end to end: a photo becomes an observation of one person."""

import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.ndimage
from jaxtyping import Bool, Float, UInt8
from PIL import Image

from sartor.categories import CLOTH
from sartor.errors import BadInputError
from sartor.formats.photo import Photo
from sartor.geometry.mesh import unit
from sartor.observation import HIPS, KNEES, SHOULDERS, Observation
from sartor.options import Preset, ReconstructionOptions
from sartor.settings import Settings
from sartor_perception import models
from sartor_perception.blazepose import BlazePose, Pose
from sartor_perception.network import CLASSES, SCENERY
from sartor_perception.outfit import label_outfit, without_short_dress
from sartor_perception.outline import cut_out, snapped
from sartor_perception.parser import Parse, Parser
from sartor_perception.people import find_people
from sartor_perception.refiners import load_refiners
from sartor_perception.window import Window, corners_of

LABELS_SIDE = 768
PICTURE, PREVIEW_PICTURE = 1500, 640  # pixels on the longer side at most, of what the texture is made from
MARGIN = 0.08  # of the person's longer side
MIN_PERSON_SHARE = 0.25  # of BlazePose's silhouette, that the parser too must see as a person
ONLY_SCENERY = np.eye(CLASSES, dtype=np.float32)[SCENERY]


class Perceiver:
    """Loads its models at once, downloading any that are missing. Calls from several threads take turns."""

    def __init__(self, settings: Settings) -> None:
        self._blazepose = BlazePose(*models.fetch_blazepose(settings.cache))
        self._parser = Parser(settings)
        self._refiners = load_refiners(settings)
        self._lock = threading.Lock()

    def perceive(
        self, photo: Photo, options: ReconstructionOptions, progress: Callable[[float], None] = lambda done: None
    ) -> Observation:
        with self._lock:
            people = find_people(photo.pixels, self._blazepose)
            pose = _choose(people, options.person)
            progress(0.2)
            parse = self._parse(photo, pose, twice=options.preset is not Preset.PREVIEW)
        progress(0.8)
        window = _frame(parse.window.to_photo(corners_of(_is_person(parse))), photo.size)
        probabilities = window.resample(parse.probabilities - ONLY_SCENERY, parse.window) + ONLY_SCENERY
        probabilities = snapped(probabilities, window.cut(photo.pixels))
        if photo.alpha is not None:
            probabilities = cut_out(probabilities, window.cut(photo.alpha))
        thigh_row = window.from_photo(0.75 * pose.keypoints[HIPS].mean(0) + 0.25 * pose.keypoints[KNEES].mean(0))[1]
        box = window.box.clip(0, photo.size * 2)
        observation = Observation(
            photo_size=np.array(photo.size),
            focal_length=np.array([photo.focal_length or 0], dtype=np.float32),
            box=box.astype(np.float32),
            picture=_picture(photo, box, PREVIEW_PICTURE if options.preset is Preset.PREVIEW else PICTURE),
            labels=without_short_dress(label_outfit(probabilities, parse.worn_logits), float(thigh_row)),
            keypoints=pose.keypoints.astype(np.float32),
            confidence=pose.confidence.astype(np.float32),
            keypoints_3d=pose.keypoints_3d.astype(np.float32),
            normals=unit(np.stack(np.dsplit(window.resample(parse.normals, parse.window), 2))).astype(np.float16),
            depth=window.resample(parse.depth, parse.window)[..., 0].astype(np.float16),
            body_keypoints=parse.keypoints.astype(np.float32),
            estimate=parse.estimate.astype(np.float32),
            people=np.array([np.r_[x.silhouette.min(0), x.silhouette.max(0)] for x in people]),
        )
        if set(CLOTH).isdisjoint(observation.worn):
            raise BadInputError("NO_GARMENT", "no garment is visible on the person in the photo")
        return observation

    def _parse(self, photo: Photo, pose: Pose, twice: bool) -> Parse:
        parse = _isolate(self._parser.parse(photo.pixels, pose.silhouette, twice), pose, photo)
        corners = corners_of(_is_person(parse))
        cut_off = corners == [(0, 0), parse.window.size]
        if cut_off.any():  # BlazePose missed a wide skirt, an arm or the legs
            grown = corners + 0.15 * np.ptp(corners, axis=0) * [[-1], [1]] * cut_off
            span = parse.window.to_photo(grown).clip(0, photo.size)
            parse = _isolate(self._parser.parse(photo.pixels, span, twice), pose, photo)
        for refiner in self._refiners:
            parse = refiner.refine(photo.pixels, parse)
        return parse


def _nobody() -> BadInputError:
    return BadInputError("NO_PERSON", "nobody was found in the photo")


def _choose(people: list[Pose], index: int) -> Pose:
    if not people:
        raise _nobody()
    if not 0 <= index < len(people):
        message = f"there is no person {index}: the photo shows {len(people)}, numbered from 0 by prominence"
        raise BadInputError("NO_SUCH_PERSON", message)
    if _is_face_alone(people[index]):
        raise BadInputError("FACE_ALONE", "the photo shows only a face: it must show the person down to the chest")
    return people[index]


def _is_face_alone(pose: Pose) -> bool:
    """Whether less shows below the shoulders than three quarters of their distance from the nose."""
    shoulders = pose.keypoints[SHOULDERS].mean(0)
    down = shoulders - pose.keypoints[0]
    return bool(((pose.silhouette - shoulders) @ down).max() < 0.75 * down @ down)


def _is_person(parse: Parse) -> Bool[np.ndarray, "H W"]:
    return parse.probabilities[..., SCENERY] < 0.5


def _isolate(parse: Parse, pose: Pose, photo: Photo) -> Parse:
    """Turns into scenery whatever is transparent, outside the photo, or apart from this person."""
    opaque = np.full(photo.pixels.shape[:2], 255, np.uint8) if photo.alpha is None else photo.alpha
    visible = parse.window.cut(opaque) >= 128
    mask = _is_person(parse) & visible
    patches, count = scipy.ndimage.label(scipy.ndimage.maximum_filter(mask, 5))  # hairline gaps part nothing
    x, y = parse.window.from_photo(pose.silhouette).clip(0, np.subtract(parse.window.size, 1)).astype(int).T
    if mask[y, x].mean() < MIN_PERSON_SHARE:
        raise _nobody()
    theirs = np.bincount(patches[y, x], minlength=count + 1) > 0
    stray = ~visible | (mask & ~theirs[patches])
    return replace(parse, probabilities=np.where(stray[..., None], ONLY_SCENERY, parse.probabilities))


def _picture(photo: Photo, box: Float[np.ndarray, "4"], longest: int) -> UInt8[np.ndarray, "H W 3"]:
    extent, (left, top), (right, bottom) = box[2:] - box[:2], box[:2].astype(int), np.ceil(box[2:]).astype(int)
    size = np.maximum(np.round(extent * min(1, longest / extent.max())), 1).astype(int).tolist()
    within = tuple(box - (left, top) * 2)
    crop = Image.fromarray(photo.pixels[top:bottom, left:right])
    return np.array(crop.resize(size, Image.Resampling.LANCZOS, within, reducing_gap=1.5))


def _frame(corners: Float[np.ndarray, "2 2"], photo_size: tuple[int, int]) -> Window:
    """The person with a margin, inside the photo."""
    low, high = (corners + MARGIN * np.ptp(corners, axis=0).max() * np.array([[-1], [1]])).clip(0, photo_size)
    step = float((high - low).max()) / LABELS_SIDE
    width, height = ((high - low) / step + 1e-6).astype(int).tolist()
    return Window((low + high) / 2, step, (width, height))
