"""A structured-light scanner: a point is measured where both a camera and the projector beside it can see."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, UInt8

from sartor.geometry.mesh import Indices, Points, unit
from sartor.geometry.segments import segment_hits
from sartor.layered_scan import NONE, SLOTS, LayeredScan
from sartor.rendering.camera import Camera
from sartor.rendering.views import View, depth_of
from sartor.synth.scene import Scene
from sartor.synth.subjects import Subject

# Yaw and pitch in degrees: a ring, a higher ring and one overhead. None looks up at the soles.
VIEWPOINTS = (*((45 * k, 0) for k in range(8)), *((22 + 90 * k, 35) for k in range(4)), (0, 85))
FROM_BELOW = ((45, -15), (165, -15), (285, -15), (0, -80))  # as a hand-held scanner, or an artist's mesh, has them
DISTANCE, BASELINE = 2.2, 0.3  # metres from the person, and between camera and projector
GRAZING = (0.15, 0.4)  # cosines of incidence at which every point is lost, and at which none is
BENEATH = 0.08  # metres within which a layer counts as under a point
CLOSE = 0.015  # and within which the body does


def scan(subject: Subject, seed: int, count: int = 50_000, noise: float | None = None) -> LayeredScan:
    """At most `count` points. `noise` is the spread of their error along the ray, by default 0.3 to 1.5 mm."""
    random, scene = np.random.default_rng([subject.seed, seed, 4]), subject.scene
    noise = random.uniform(0.0003, 0.0015) if noise is None else noise
    spacing, heading = np.sqrt(1.5 / count), random.uniform(0, 45)
    viewpoints = VIEWPOINTS if subject.draped else (*VIEWPOINTS[::2], *FROM_BELOW)
    shots = [_shot(scene, yaw + heading, pitch, 1.1 * spacing, random) for yaw, pitch in viewpoints]
    points, normals, sides, rays, layer, uv = (np.concatenate(arrays) for arrays in zip(*shots, strict=True))
    # Overlapping shots are merged to one density, as a scanner's software does.
    order = random.permutation(len(points))
    cells = np.floor(points[order] / spacing).astype(np.int64) @ (1 << 40, 1 << 20, 1)
    kept = random.permutation(order[np.unique(cells, return_index=True)[1]])[:count]
    points, normals, layer = points[kept], normals[kept], layer[kept]
    return LayeredScan(
        (points + rays[kept] * random.normal(0, noise, (len(kept), 1))).astype(np.float32),
        *_layers(subject, points, normals, layer),
        {x.category: x.style for x in subject.outfit.layers[1:]},
        unit(normals * sides[kept, None] + random.normal(0, 60 * noise, normals.shape)).astype(np.float32),
        subject.colours(layer, uv[kept]).round().astype(np.uint8),
    )


def _shot(
    scene: Scene, yaw: float, pitch: float, spacing: float, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Points, outward normals, which side is seen, rays to the camera, layers and UVs."""
    faces, side = scene.faces[: scene.own_faces], round(2.6 / spacing)
    camera = replace(Camera.orbiting(scene.points[::7], yaw, (side, side), pitch, DISTANCE), focal=DISTANCE / spacing)
    to_world = camera.to_world.copy()
    to_world[:3, 3] += BASELINE * to_world[:3, 0]
    projector = replace(camera, to_world=to_world)
    view = View.of(camera.pixels(scene.points), faces, camera.size)
    points, normals, sides = view.at(scene.points), unit(view.at(scene.normals)), view.sides()
    rays, beams = (unit(device.position.astype(np.float32) - points) for device in (camera, projector))
    incidence = np.minimum(*(sides * np.einsum("nd,nd->n", normals, x) for x in (rays, beams)))
    reached = depth_of(projector.pixels(scene.points), faces, (side, side))
    x, y, depth = projector.pixels(points).T
    lit = depth < reached[y.clip(0, side - 1).astype(int), x.clip(0, side - 1).astype(int)] + 2.5 * spacing
    kept = np.flatnonzero(lit & (incidence > random.uniform(*GRAZING, len(points))))
    measures = points, normals, sides, rays, scene.layer[view.corners[:, 0]], view.at_corners(scene.uv)
    return tuple(values[kept] for values in measures)


def _layers(
    subject: Subject, points: Points, normals: Points, visible: Indices
) -> tuple[UInt8[np.ndarray, "N L"], Bool[np.ndarray, "N"]]:
    """Follows each point's normal inwards, until it meets the body or comes out of the garment's far side."""
    scene, count = subject.scene, len(subject.outfit.layers)
    covered = np.flatnonzero(visible > 0)
    starts = points[covered]
    hits = segment_hits(starts, starts - BENEATH * normals[covered], scene.points, scene.faces[: scene.own_faces])
    point, layer, depth = covered[hits.segment], scene.layer[scene.faces[hits.face, 0]], hits.share * BENEATH
    ending = (layer == 0) | (~hits.entering & (depth > CLOSE))
    end = np.full(len(points), BENEATH)
    np.minimum.at(end, point[ending], depth[ending])
    met = hits.entering & (depth <= end[point]) & (layer < visible[point])
    present = np.arange(count) == visible[:, None]
    present[point[met & (layer > 0)], layer[met & (layer > 0)]] = True
    body = visible == 0
    body[point[met & (layer == 0) & (depth < CLOSE)]] = True
    categories = np.array([x.category for x in subject.outfit.layers], np.uint8)
    layers = np.full((len(points), max(len(SLOTS), present.sum(1).max())), NONE, np.uint8)
    rows, from_outside = np.nonzero(present[:, ::-1])
    layers[rows, present[:, ::-1].cumsum(1)[rows, from_outside] - 1] = categories[::-1][from_outside]
    return layers, body
