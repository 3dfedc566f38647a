"""What `features.py` times, on synthetic people whom no network has seen and no setting was chosen on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from clips import stride
from sartor.body import rig
from sartor.formats.glb import write_glb
from sartor.geometry.subdividing import subdivided_corners, subdivision
from sartor.options import Preset, ReconstructionOptions
from sartor.sample import sample_outfit
from sartor.synth.photos import photograph
from sartor.synth.scanner import scan
from sartor.synth.subjects import make_subject

SEEDS = (9_000_001, 9_000_002, 9_000_003)


@dataclass(frozen=True)
class Case:
    title: str
    inputs: list[Path]
    command: Callable  # from an input to the command's arguments, but for -o
    call: Callable  # from a client and an input to the seconds of each stage, if it is a job


def cases(body, folder, real_photos):
    subjects = [make_subject(body, seed) for seed in SEEDS]
    pictures = [Image.open(x).convert("RGB") for x in real_photos] or [
        Image.fromarray(photograph(x, 0, (816, 1224), 10, "white").image) for x in subjects
    ]
    for preset, megapixels in ((Preset.STANDARD, 1), (Preset.STANDARD, 24), (Preset.PREVIEW, 1), (Preset.PREVIEW, 24)):
        photos = [_photo(x, megapixels, folder / f"{megapixels}-{k}.jpg") for k, x in enumerate(pictures)]
        yield _reconstruction(f"photo, {megapixels} MP, `{preset}`", photos, preset)
    measured = scan(subjects[0], 0)
    scans = {count: _scan(measured, count, folder / f"{count}.ply") for count in (50_000, 500_000, 5_000_000)}
    for count in (50_000, 500_000):
        yield _reconstruction(f"scan to outfit, {count:,} points", [scans[count]], Preset.STANDARD)
    for count in (50_000, 5_000_000):
        yield Case(f"layer, {count:,} points", [scans[count]] * (3 if count < 10**6 else 1), _layer_command, _layer)
    (person := folder / "person.glb").write_bytes(write_glb(outfit := sample_outfit(body)))
    for number, worn in enumerate((outfit, _finer(_finer(outfit)))):
        (other := folder / f"other-{number}.glb").write_bytes(write_glb(worn))
        (wearer := folder / "wearer.glb").write_bytes(write_glb(_bare(subjects[1].outfit)))
        cloth = sum(len(x.faces) for x in worn.layers[1:-1])
        yield _try_on(f"try-on, {cloth:,} triangles of cloth", wearer, [other] * (1 if number else 3))
    for strides in (2, 20):
        (clip := folder / f"{strides}.bvh").write_bytes(stride(30 * strides, strides, strides))
        yield _animation(f"animate, {strides} s of walking", person, clip)


def _reconstruction(title, inputs, preset):
    def call(client, path):
        return _finished(client, client.submit(path, ReconstructionOptions(preset)))

    return Case(title, inputs, lambda path: ["reconstruct", path, "--preset", preset], call)


def _layer_command(path):
    return ["layer", path]


def _layer(client, path):
    client.layer(path)


def _try_on(title, person, others):
    def call(client, other):
        first, second = (client.upload_outfit(path).name for path in (person, other))
        client.download(client.try_on(first, [(second, [])]).outfit.name)

    return Case(title, others, lambda other: ["tryon", person, "--wear", other], call)


def _animation(title, person, clip):
    def call(client, clip):
        return _finished(client, client.animate(client.upload_outfit(person).name, clip))

    return Case(title, [clip], lambda clip: ["animate", person, clip], call)


def _finished(client, job):
    job = client.wait(job.name)
    client.download(job.result().name)
    return job.stage_seconds


def _photo(picture, megapixels, path):
    zoom = (megapixels * 1e6 / picture.width / picture.height) ** 0.5
    picture.resize([round(zoom * side) for side in picture.size], Image.Resampling.BICUBIC).save(path, quality=92)
    return path


def _scan(measured, count, path):
    """Past the scanner's own count, its points are repeated at random places nearby on the surface."""
    random, more = np.random.default_rng(0), measured.at(np.arange(count) % len(measured.points))
    steps = np.cross(more.normals, random.normal(0, 0.002, (count, 3))) * (count > len(measured.points))
    path.write_bytes(replace(more, points=(more.points + steps).astype(np.float32)).to_ply())
    return path


def _finer(outfit):
    """With four times the triangles in each garment."""

    def finer(layer):
        fine = subdivision(layer.faces)
        vertices, morph, weights = (fine.linear.astype("f") @ x for x in (layer.vertices, layer.morph, layer.weights))
        shape = {"faces": fine.faces, "uv": subdivided_corners(layer.uv), "weights": rig.limited(weights)}
        return replace(layer, vertices=vertices, morph=morph, **shape)

    return replace(outfit, layers=(outfit.layers[0], *map(finer, outfit.layers[1:])))


def _bare(outfit):
    return replace(outfit, layers=outfit.layers[:1])
