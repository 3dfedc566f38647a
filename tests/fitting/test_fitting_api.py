"""The real fitting service, through the SDK and the commands."""

import io
import json
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageSequence
from pygltflib import GLTF2

from clips import stride
from gltf_checks import Player, validation_errors
from harness import Command, blobs_in, refused
from sartor.categories import Category
from sartor.client import Client
from sartor.errors import BadInputError, NotFoundError
from sartor.formats.glb import write_glb
from sartor.formats.glb_reader import read_glb
from sartor.metrics.penetration import penetration
from sartor.metrics.surfaces import Surface, posed_surfaces
from sartor.rpc import host
from sartor.settings import Settings
from sartor.v1.types_pb2 import HEIGHT_SOURCE_GUESSED

BLENDER = """
import bpy, json, numpy, sys
numpy.bool = bool  # Debian's Blender 3.4 is older than its numpy
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.import_scene.gltf(filepath=sys.argv[-1])
def foot(frame):
    bpy.context.scene.frame_set(frame)
    return list(rig.pose.bones["left_foot"].head)
[rig] = (x for x in bpy.data.objects if x.type == "ARMATURE")
meshes = {
    x.data.name: [x.modifiers[0].object == rig, bool(x.data.shape_keys.animation_data.action),
             [n.image.size[0] for n in x.active_material.node_tree.nodes if n.type == "TEX_IMAGE"]]
    for x in bpy.data.objects if x.type == "MESH" and x.modifiers
}
print("FOUND", json.dumps({"bones": len(rig.data.bones), "meshes": meshes, "feet": [foot(0), foot(12)]}))
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with host.serve(["orchestrator", "fitting"], Settings(home=home), "127.0.0.1:0") as [address]:
        yield address, home


@pytest.fixture(scope="module")
def client(served):
    with Client.connect(served[0]) as client:
        yield client


@pytest.fixture(scope="module")
def names(client, in_dress, in_coat):
    return [client.upload_outfit(write_glb(x)).name for x in (in_dress, in_coat)]


@pytest.fixture(scope="module")
def animated(client, names):
    outfit = client.wait(client.animate(names[0], stride()).name).result()
    assert outfit.animation_s == pytest.approx(0.6)
    return client.download(outfit.name)


@pytest.fixture
def sartor(tmp_path, home, served, in_dress, in_coat):
    (tmp_path / "her.glb").write_bytes(write_glb(in_dress))
    (tmp_path / "him:2.glb").write_bytes(write_glb(in_coat))
    return Command(tmp_path, home, 120, SARTOR_SERVER=served[0])


def surfaces(meshes):
    welded = {x: trimesh.Trimesh(*mesh) for x, mesh in meshes.items()}
    return [Surface(Category[x.upper()], np.array(y.vertices), np.array(y.faces)) for x, y in welded.items()]


def test_a_try_on_is_a_new_outfit_with_its_fit(client, names, tmp_path):
    before = [client.download(name) for name in names]
    result = client.try_on(names[0], [(names[1], [Category.OUTER])])
    (tmp_path / "a.glb").write_bytes(client.download(result.outfit.name))

    assert validation_errors(tmp_path / "a.glb") == []
    assert [x.style for x in result.outfit.layers[1:]] == ["shoes", "midi dress", "coat", "short hair"]
    assert client.get_outfit(result.outfit.name) == result.outfit
    assert (result.fit.height_source, result.fit.height_m) == (HEIGHT_SOURCE_GUESSED, pytest.approx(1.6, abs=0.01))
    assert result.fit.garments[1].chest_ease_m > result.fit.garments[0].chest_ease_m > 0
    assert not result.fit.garments[0].HasField("inseam_ease_m")
    assert [client.download(name) for name in names] == before


def test_a_long_dress_stays_round_both_legs_as_a_viewer_plays_it(animated, in_dress, tmp_path):
    (tmp_path / "a.glb").write_bytes(animated)
    player = Player(animated)
    played = [player.meshes(time) for time in (0, 0.11, 0.33, 0.57)]
    skinned = read_glb(animated)

    assert validation_errors(tmp_path / "a.glb") == []
    assert max(penetration(surfaces(meshes)).inside_pct for meshes in played) < 1
    assert played[-1]["body"][0][:, 2].mean() - played[0]["body"][0][:, 2].mean() > 0.3
    assert abs(min(meshes["shoes"][0][:, 1].min() for meshes in played)) < 0.06
    for ours, given in zip(posed_surfaces(skinned), posed_surfaces(in_dress), strict=True):  # until it is played
        assert np.allclose(ours.vertices, given.vertices, atol=1e-5)


def test_one_frame_is_exactly_what_playback_shows(client, names, animated):
    outfit = client.wait(client.animate(names[0], stride(), frame=7).name).result()
    still, played = Player(client.download(outfit.name)).meshes(), Player(animated).meshes(7 * 0.05)

    assert outfit.animation_s == 0
    assert max(np.abs(still[x][0] - played[x][0]).max() for x in played) < 1e-4


def test_a_clip_of_one_frame_is_a_pose(client, names):
    outfit = client.wait(client.animate(names[1], stride(frames=1)).name).result()
    shoes = Player(client.download(outfit.name)).meshes()["shoes"][0]
    assert np.ptp(shoes[:, 2]) > 0.9


@pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not installed")
def test_blender_imports_the_armature_layers_textures_and_motion(animated, tmp_path):
    (tmp_path / "a.glb").write_bytes(animated)
    command = ["blender", "--background", "--python-exit-code", "1", "--python-expr", BLENDER, "--", tmp_path / "a.glb"]
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin:/usr/local/bin"})
    assert result.returncode == 0, result.stdout + result.stderr
    found = json.loads(result.stdout.partition("FOUND")[2].splitlines()[0])

    assert found["bones"] == 50
    assert found["meshes"] == {name: [True, True, [256]] for name in ("body", "shoes", "dress", "hair")}
    assert np.linalg.norm(np.subtract(*found["feet"])) > 0.3


@pytest.mark.parametrize(
    ("clip", "frame", "reason"),
    [
        (stride()[:-40], None, "BAD_MOTION"),
        (stride().replace(b"LeftFoot", b"Paw"), None, "BAD_MOTION"),
        (stride(seconds=61), None, "MOTION_TOO_LONG"),
        (stride(), 13, "INVALID_OPTION"),
    ],
    ids=["truncated", "no foot", "long", "past its end"],
)
def test_a_bad_clip_is_refused(client, names, clip, frame, reason):
    with refused(BadInputError, reason):
        client.wait(client.animate(names[0], clip, frame=frame).name).result()


def test_a_repeated_animation_is_the_same_job(client, names):
    first, second = (client.animate(names[1], stride(frames=1), request_id="once") for _ in range(2))
    assert first.name == second.name
    with refused(BadInputError, "REQUEST_ID_REUSED"):
        client.animate(names[0], stride(frames=1), request_id="once")
    client.wait(first.name)


def test_a_garment_alone_holds_nothing_of_its_wearer(client, names, in_dress, tmp_path):
    (tmp_path / "a.glb").write_bytes(client.export(names[0], Category.DRESS))
    gltf = GLTF2.load_binary(tmp_path / "a.glb")
    bundle = zipfile.ZipFile(io.BytesIO(client.export(names[0], Category.DRESS, obj=True)))

    assert validation_errors(tmp_path / "a.glb") == []
    assert ([mesh.name for mesh in gltf.meshes], len(gltf.images), len(gltf.skins)) == (["dress"], 1, 1)
    assert b"shape_" not in (tmp_path / "a.glb").read_bytes()
    assert sorted(bundle.namelist()) == ["dress.jpg", "dress.mtl", "dress.obj"]
    with refused(BadInputError, "INVALID_OPTION"):
        client.export(names[0], Category.BODY)
    with refused(BadInputError, "BAD_OUTFIT"):
        client.upload_outfit(tmp_path / "a.glb")


def test_previews_and_a_turntable(client, names):
    front, side = (Image.open(io.BytesIO(client.render(names[1], yaw=yaw, height_px=96))) for yaw in (0, 90))
    turning = Image.open(io.BytesIO(client.render(names[1], height_px=96, turntable=4)))
    second = np.array(list(map(np.array, ImageSequence.Iterator(turning)))[1][..., :3], float)

    assert (front.format, front.size, turning.format, turning.n_frames) == ("PNG", (64, 96), "WEBP", 4)
    assert np.abs(second - side).mean() < np.abs(second - front).mean()
    with refused(BadInputError, "INVALID_OPTION"):
        client.render(names[1], height_px=5000)


def test_refusals_leave_nothing(client, names, served):
    before = blobs_in(served[1])
    for file in (trimesh.creation.box().export(file_type="glb"), client.download(names[0])[:-9], b"words"):
        with refused(BadInputError, "BAD_OUTFIT"):
            client.upload_outfit(file)
    with refused(BadInputError, "CATEGORY_NOT_WORN"):
        client.try_on(names[0], [(names[1], [Category.SKIRT])])
    with refused(BadInputError, "INVALID_OPTION"):
        client.try_on(names[0], [])
    with refused(NotFoundError, "OUTFIT_NOT_FOUND"):
        client.try_on(names[0], [("outfits/" + 16 * "0", [])])
    assert blobs_in(served[1]) == before


def test_the_tryon_command(sartor, served, tmp_path):
    before = blobs_in(served[1])
    done = sartor("tryon", "her.glb", "--wear", "him:2.glb:top", "--wear", "him:2.glb:pants", "--tuck", "-o", "a.glb")
    unknown = sartor("tryon", "her.glb", "--wear", "him:2.glb:hat", "-o", "b.glb")
    over_input = sartor("tryon", "her.glb", "--wear", "him:2.glb", "-o", "him:2.glb")

    assert done.returncode == 0, done.stderr
    assert "height 160 (guessed), chest" in done.stdout
    assert [x.category.label for x in read_glb((tmp_path / "a.glb").read_bytes()).layers[2:4]] == ["top", "pants"]
    assert (unknown.returncode, over_input.returncode) == (2, 2)
    assert "'hat' is not one of the categories" in unknown.stderr
    assert blobs_in(served[1]) == before


def test_the_animate_export_and_render_commands(sartor, in_dress, tmp_path):
    (tmp_path / "pose.bvh").write_bytes(stride(frames=2))
    (tmp_path / "bad.bvh").write_text("HIERARCHY")
    posed = sartor("animate", "her.glb", "pose.bvh", "-o", "a.glb", "--frame", 1, "--json")
    broken = sartor("animate", "her.glb", "bad.bvh", "-o", "b.glb")
    sartor("export", "her.glb", "dress", "-o", "out/red.obj")
    sartor("render", "her.glb", "-o", "a.webp", "--pixels", 64, "--frames", 3)
    mesh, dress = trimesh.load_mesh(tmp_path / "out/red.obj"), in_dress.layers[2]

    assert json.loads(posed.stdout)["output"] == "a.glb"
    assert (broken.returncode, "BVH file ends" in broken.stderr) == (2, True)
    assert np.allclose(mesh.triangles, dress.vertices[dress.faces], atol=1e-5)
    assert np.allclose(mesh.visual.uv[mesh.faces] * (1, -1) + (0, 1), dress.uv, atol=1e-5)
    assert np.abs(np.array(mesh.visual.material.image, float) - dress.texture).mean() < 3
    assert Image.open(tmp_path / "a.webp").n_frames == 3
