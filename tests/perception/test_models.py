import zipfile

import huggingface_hub.constants
import pytest

from sartor.errors import MissingModelError
from sartor_perception import models


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """The only place where pip looks."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


def test_blazepose_out_of_reach_names_the_fix(tmp_path, wheels):
    with pytest.raises(MissingModelError, match="sartor models pull"):
        models.fetch_blazepose(tmp_path / "cache")


def test_a_wheel_with_other_contents_is_not_used(tmp_path, wheels):
    with zipfile.ZipFile(wheels / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "mediapipe-0.10.21.dist-info/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21"
        )
        wheel.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0")
        for member in models.BLAZEPOSE_MEMBERS:
            wheel.writestr(member, "not a model")
    with pytest.raises(MissingModelError, match="not the published file"):
        models.fetch_blazepose(tmp_path / "cache")
    assert not list((tmp_path / "cache").rglob("*.tflite"))


def test_a_hub_model_out_of_reach_names_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(MissingModelError, match=r"dinov2.*sartor models pull"):
        models.DINOV2.fetch(tmp_path)
