"""Scans through the real services."""

import json

import numpy as np
import pytest

from gltf_checks import validation_errors
from harness import Command, blobs_in, refused
from sartor.body.base_layer import BASE_COLOUR, base_layer
from sartor.categories import Category
from sartor.client import Client
from sartor.errors import BadInputError, NotFoundError
from sartor.formats.glb_reader import read_glb
from sartor.formats.ply import Ply, read_ply, write_ply
from sartor.images import sample
from sartor.layered_scan import LayeredScan
from sartor.metrics.outfits import outfit_scores
from sartor.options import HeightSource, Preset, ReconstructionOptions
from sartor.rpc import host
from sartor.settings import Settings
from sartor.strategies import strategy_labels


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with host.serve(
        ["orchestrator", "layering", "templates", "reconstruction"], Settings(home=home), "127.0.0.1:0"
    ) as [x]:
        yield x, home


@pytest.fixture(scope="module")
def client(served):
    with Client.connect(served[0]) as client:
        yield client


def bare_ply(scan, colours=True):
    """In millimetres with Z up, and without its labels."""
    columns = dict(zip("xyz", 1000 * scan.points[:, [2, 0, 1]].T, strict=True))
    return write_ply(
        Ply(columns | (dict(zip(("red", "green", "blue"), scan.colours.T, strict=True)) if colours else {}))
    )


def torso_colours(body):
    torso = (base_layer(body)[body.faces] > 0.005).all(1)
    return body.vertices[body.faces[torso]].mean(1), sample(
        body.texture.astype(np.float32), body.uv[torso].mean(1) * len(body.texture)
    )


def test_scans_are_resources(client, scanned):
    upload = client.upload_scan(data := bare_ply(scanned))
    layered = client.segment(upload.name, strategy=3)
    ply, given = read_ply(file := client.download_scan(layered.name)), read_ply(data)

    assert all(np.array_equal(ply.vertex[name], column) for name, column in given.vertex.items())
    assert np.array_equal(ply.columns("layer1", "layer2", "layer3"), strategy_labels(LayeredScan.from_ply(file), 3))
    assert sum(x.visible_point_count for x in layered.layers) == layered.point_count == len(scanned.points)
    assert (list(client.list_scans()), client.get_scan(upload.name)) == ([layered, upload], upload)
    assert client.download_scan(upload.name) == data
    with refused(BadInputError, "INVALID_OPTION"):
        client.segment(upload.name, strategy=6)
    for scan in (upload, layered):
        client.delete_scan(scan.name)
    with refused(NotFoundError, "SCAN_NOT_FOUND"):
        client.segment(upload.name)


def test_the_layer_command_goes_on_past_a_bad_input(served, scanned, tmp_path, home):
    (tmp_path / "a.ply").write_bytes(bare_ply(scanned))
    (tmp_path / "b.xyz").write_text("nan nan nan\n")
    np.savetxt(tmp_path / "c.xyz", scanned.points[:9000])
    sartor, before = Command(tmp_path, home, 120, SARTOR_SERVER=served[0]), blobs_in(served[1])
    result = sartor("layer", "a.ply", "b.xyz", "c.xyz", "-o", "out", "--strategy", 1, "--json")

    assert result.returncode == 2
    assert [json.loads(x).get("error", {}).get("reason") for x in result.stdout.splitlines()] == [
        None,
        "NO_POINTS",
        None,
    ]
    assert np.array_equal(read_ply((tmp_path / "out/c.ply").read_bytes()).columns("x", "y", "z"), scanned.points[:9000])
    assert "layer1" in read_ply((tmp_path / "out/a.ply").read_bytes()).vertex
    assert sartor("layer", "a.ply", "-o", "a.ply").returncode == 2
    assert blobs_in(served[1]) == before


def test_a_scan_becomes_an_outfit(client, person, scanned, tmp_path):
    (tmp_path / "a.glb").write_bytes(data := client.download(client.reconstruct(bare_ply(scanned)).name))
    outfit, truth = read_glb(data), person.outfit
    scores, (places, colours) = outfit_scores(outfit, truth), torso_colours(outfit.layers[0])

    assert validation_errors(tmp_path / "a.glb") == []
    assert {x.category for x in outfit.layers} == {x.category for x in truth.layers}
    assert (outfit.height_source, outfit.height_m) == (HeightSource.MEASURED, pytest.approx(truth.height_m, abs=0.04))
    assert scores["cloth"]["garment_cd_cm"] < 1.2
    assert scores["cloth_and_body"]["psnr_db"] > 22
    assert max(scores["cloth"]["inside_pct"], scores["cloth"]["crossing_pct"]) < 0.5
    assert np.abs(colours[places[:, 1] < 0.72 * outfit.height_m] - BASE_COLOUR).max() < 30


def test_without_colour_the_base_layer_is_whole(client, scanned):
    options = ReconstructionOptions(Preset.PREVIEW, height_m=1.9, only=(Category.PANTS,))
    outfit = read_glb(client.download(client.reconstruct(bare_ply(scanned, colours=False), options).name))

    assert [x.category for x in outfit.layers] == [Category.BODY, Category.PANTS]
    assert (outfit.height_source, outfit.height_m) == (HeightSource.GIVEN, pytest.approx(1.9))
    assert np.abs(torso_colours(outfit.layers[0])[1] - BASE_COLOUR).max() < 30
