import math
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from harness import refused
from photo_files import HEIC, SAVED_AS, TURNS, encode, turned
from sartor.errors import BadInputError
from sartor.formats.photo import BACKDROP, read_photo
from sartor.sample import sample_photo

# Four flat quarters, so that any turn or mirror shows and lossy codecs change little.
PIXELS = (
    np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (220, 220, 40)]], np.uint8).repeat(48, 0).repeat(32, 1)
)
UPRIGHT = Image.fromarray(PIXELS)


def assert_shows(photo, pixels):
    assert photo.pixels.dtype == np.uint8
    assert photo.pixels.shape == pixels.shape
    assert np.abs(photo.pixels.astype(int) - pixels).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", TURNS)
def test_every_exif_orientation_is_turned_upright(orientation, kind):
    assert_shows(read_photo(turned(UPRIGHT, orientation, kind)), PIXELS)


def test_heic_is_read_upright_or_names_its_extra(body, monkeypatch):
    assert_shows(read_photo(HEIC.read_bytes()), np.array(sample_photo(body)))
    with refused(BadInputError, "DAMAGED_PHOTO"):
        read_photo(HEIC.read_bytes()[:-500])
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(BadInputError, match=r"sartor\[heic\]"):
        read_photo(HEIC.read_bytes())


@pytest.mark.parametrize("kind", SAVED_AS)
def test_encodings_give_the_same_pixels(kind):
    photo = read_photo(SAVED_AS[kind](UPRIGHT))
    assert_shows(photo, PIXELS)
    assert photo.alpha is None


def test_sixteen_bit_grey_is_scaled_not_clipped():
    grey = PIXELS[..., 0]
    assert_shows(read_photo(encode(Image.fromarray(grey.astype(np.uint16) * 257))), np.dstack([grey] * 3))


def test_an_embedded_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    assert_shows(read_photo(encode(UPRIGHT, icc_profile=red_and_blue_swapped)), PIXELS[..., ::-1])


def test_a_broken_profile_is_ignored():
    assert_shows(read_photo(encode(UPRIGHT, icc_profile=b"no profile")), PIXELS)


def test_colours_under_transparency_are_hidden():
    alpha = np.full(PIXELS.shape[:2], 255, np.uint8)
    alpha[:48] = 0
    photo = read_photo(encode(Image.fromarray(np.dstack([PIXELS, alpha]))))
    assert (photo.pixels[:48] == BACKDROP).all()
    assert (photo.pixels[48:] == PIXELS[48:]).all()
    assert (photo.alpha == alpha).all()


@pytest.mark.parametrize(("millimetres", "pixels"), [(36, 96), (0, None)])
def test_focal_length_comes_from_the_full_frame_equivalent(millimetres, pixels):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = millimetres
    assert read_photo(encode(UPRIGHT, "JPEG", exif=exif)).focal_length == pytest.approx(pixels)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "EMPTY_PHOTO"),
        (b"a shopping list", "NOT_AN_IMAGE"),
        (encode(UPRIGHT, "JPEG")[:-100], "DAMAGED_PHOTO"),
        (encode(UPRIGHT)[:-100], "DAMAGED_PHOTO"),
        (encode(UPRIGHT, "AVIF")[:-30], "DAMAGED_PHOTO"),
    ],
    ids=["empty", "text", "jpeg", "png", "avif"],
)
def test_bad_files_are_refused_with_the_cause(data, reason):
    with pytest.raises(BadInputError) as refusal:
        read_photo(data)
    assert refusal.value.reason == reason


@pytest.mark.parametrize("megapixels", [65, 200])
def test_too_many_pixels_are_refused(megapixels):
    with pytest.raises(BadInputError, match="64 megapixels"):
        read_photo(encode(Image.new("1", (math.isqrt(megapixels * 10**6),) * 2)))
