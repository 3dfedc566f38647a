"""The real models, behind the real command. A first run downloads and prepares them."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image
from pygltflib import GLTF2

from gltf_checks import validation_errors
from harness import Command, blobs_in
from sartor.categories import CLOTH

TIMEOUT_S = 900
MAX_TRIANGLES = 150_000
MAX_BYTES = 15_000_000


@pytest.fixture
def sartor(tmp_path, home):
    with closing(Command(tmp_path, home, TIMEOUT_S)) as command:
        yield command


@pytest.fixture(scope="module")
def figure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    result = Command(folder, folder / "home", TIMEOUT_S)("sample", "-o", "figure.png")
    assert result.returncode == 0, result.stderr
    return folder / "figure.png"


def records_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def checked_categories(path, record):
    """The categories in a GLB, once it has passed the validator, the budgets and its own description."""
    assert validation_errors(path) == []

    gltf = GLTF2.load_binary(path)
    triangles = {}
    for node in (node for node in gltf.nodes if node.mesh is not None):
        [primitive] = gltf.meshes[node.mesh].primitives
        assert node.skin == 0
        assert gltf.materials[primitive.material].pbrMetallicRoughness.baseColorTexture is not None
        triangles[node.extras["category"]] = gltf.accessors[primitive.indices].count // 3
    assert sum(triangles.values()) <= MAX_TRIANGLES
    assert int(record["outfit"]["size_bytes"]) == path.stat().st_size <= MAX_BYTES
    described = {layer["category"]: layer["triangle_count"] for layer in record["outfit"]["layers"]}
    assert described == {f"CATEGORY_{label.upper()}": count for label, count in triangles.items()}
    return set(triangles)


def test_the_sample_figure_across_separate_processes(sartor, figure, tmp_path):
    address = sartor.serve_apart()
    result = sartor("reconstruct", figure, "-o", "a.glb", "--height", 181, "--sheet", "--json", "--server", address)

    assert result.returncode == 0, result.stderr
    [record] = records_of(result)
    assert checked_categories(tmp_path / "a.glb", record) >= {"body", "top", "pants"}
    [person] = record["outfit"]["people"]
    assert person["chosen"] and person["left"] < 320 < person["right"]
    assert record["outfit"]["height_m"] == pytest.approx(1.81, abs=0.02)
    with Image.open(tmp_path / "a.sheet.png") as sheet:
        assert sheet.width > sheet.height
        assert sheet.convert("L").entropy() > 1


def test_bad_inputs_are_named_and_leave_nothing(sartor, tmp_path, home):
    (tmp_path / "notes.jpg").write_text("not a picture")
    Image.radial_gradient("L").resize((480, 640)).save(tmp_path / "wall.jpg")
    result = sartor("reconstruct", "notes.jpg", "wall.jpg", "-o", "out", "--json")

    assert result.returncode == 2
    assert [record["error"]["reason"] for record in records_of(result)] == ["NOT_AN_IMAGE", "NO_PERSON"]
    assert "notes.jpg: the file is not an image" in result.stderr
    assert "wall.jpg: nobody was found" in result.stderr
    assert not (tmp_path / "out").exists()
    assert blobs_in(home) == []


def test_dmtet_gives_a_valid_outfit(sartor, figure, tmp_path):
    result = sartor("reconstruct", figure, "-o", "a.glb", "--preset", "preview", "--geometry", "dmtet", "--json")
    assert result.returncode == 0, result.stderr
    assert checked_categories(tmp_path / "a.glb", *records_of(result)) >= {"body", "top", "pants"}


def test_only_keeps_the_body_and_one_garment_in_a_preview(sartor, figure, tmp_path):
    result = sartor("reconstruct", figure, "-o", "a.glb", "--preset", "preview", "--only", "pants", "--json")
    assert result.returncode == 0, result.stderr
    assert checked_categories(tmp_path / "a.glb", *records_of(result)) == {"body", "pants"}


@pytest.mark.skipif(not os.environ.get("SARTOR_TEST_DATA"), reason="SARTOR_TEST_DATA names no folder of photos")
def test_real_photos(sartor, tmp_path):
    photos = sorted(Path(os.environ["SARTOR_TEST_DATA"], "street/dev/photos").resolve().glob("*.jpg"))[:3]
    result = sartor("reconstruct", *photos, "-o", "out", "--json")

    assert result.returncode == 0, result.stderr
    records = records_of(result)
    assert len(records) == 3
    for record in records:
        categories = checked_categories(tmp_path / record["output"], record)
        assert "body" in categories
        assert categories & {category.label for category in CLOTH}
