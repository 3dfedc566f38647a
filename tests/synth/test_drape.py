import numpy as np
import pytest

from sartor.body import pose
from sartor.body.model import SHAPES, shaped
from sartor.categories import Category
from sartor.drape import kernels
from sartor.drape.fabric import Fabric, edge_lengths, hinges
from sartor.drape.solver import drape
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import rim_loops, unique_edges, vertex_normals
from sartor.geometry.sections import tube_faces
from sartor.geometry.subdividing import subdivided_corners, subdivision
from sartor.metrics.penetration import penetration
from sartor.metrics.surfaces import posed_surfaces
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.synth.wrinkles import strain, wrinkles


def sheet(rows, columns, spacing):
    """Level, in the XZ plane."""
    x, z = np.indices((rows, columns)).reshape(2, -1) * spacing
    faces = tube_faces(rows, columns)
    return np.c_[x, 0 * x, z], faces[np.ptp(faces % columns, axis=1) == 1]


def tip_of_overhang(stiffness):
    points, faces = sheet(8, 4, 0.016)
    edges, (corners, stencil), ones = unique_edges(faces)[0], hinges(points, faces), np.ones(len(points))
    threads = edges, edge_lengths(points, edges), np.ones(len(edges))
    bends = corners, stencil, np.zeros((len(corners), 3)), np.full(len(corners), stiffness)
    contacts = np.empty((0, 4), np.int64), np.empty((0, 4)), np.empty((0, 3)), np.empty(0)
    moving, hold, loose = points.copy(), 1.0 * (points[:, 0] < 0.02), np.arange(len(points))
    kernels.advance(moving, 0 * points, points, hold, ones, loose, -9.0, threads, bends, contacts, 3000)
    np.testing.assert_allclose(edge_lengths(moving, edges), threads[1], rtol=0.03)
    return moving[-4:].mean(0)


def test_soft_cloth_hangs_and_stiff_cloth_stands_out_and_neither_stretches():
    assert tip_of_overhang(0.0005)[1] == pytest.approx(-6 * 0.016, abs=0.008)
    assert tip_of_overhang(0.4)[1] > -0.06


def test_hinges_are_at_rest_in_any_flat_mesh():
    points, faces = sheet(5, 5, 1.0)
    points += np.random.default_rng(0).uniform(-0.2, 0.2, points.shape) * (1, 0, 1)
    corners, stencil = hinges(points, faces)
    assert len(corners) == 40
    np.testing.assert_allclose(np.einsum("hk,hkd->hd", stencil, points[corners]), 0, atol=1e-6)


def test_a_flared_skirt_falls_into_flutes(body):
    tailor, joints = Tailor(body, np.zeros(SHAPES)), shaped(body.joint_basis, np.zeros(SHAPES))
    skirt = tailor.garment(Category.SKIRT, {"flare": 0.4, "hem": 0.5})
    lengths, waistband = edge_lengths(skirt.vertices, unique_edges(skirt.faces)[0]), skirt.vertices[:, 1] > 0.97
    fabric = Fabric(lengths, np.full(len(waistband), 0.002), 0.1 * waistband, memory=0.0)
    rotations = 0 * pose.rotations(pose.USUAL).numpy()
    outfit = Outfit((tailor.bare(), skirt), joints, rotations, np.zeros(3), Camera.orbiting(joints, 0, (8, 8)))
    draped = drape(outfit, {1: fabric})
    hem = min(rim_loops(skirt.faces), key=lambda loop: skirt.vertices[loop, 1].mean())
    before, after = (np.linalg.norm(x.posed(x.layers[1])[hem][:, ::2], axis=1) for x in (outfit, draped))
    assert after.mean() < 0.85 * before.mean()
    assert ((after > np.roll(after, 1)) & (after > np.roll(after, -1))).sum() >= 5
    assert penetration(posed_surfaces(draped)).inside_pct == 0
    np.testing.assert_array_equal(draped.layers[1].vertices, skirt.vertices)


def test_wrinkles_run_across_the_squeeze():
    points, faces = sheet(60, 60, 0.007)
    edges, random = unique_edges(faces)[0], np.random.default_rng(0)

    def heights(spare):
        strains = strain(points, faces, edge_lengths(points * (1 + spare, 1, 1), edges), random)
        return wrinkles(points, vertex_normals(points, faces), edges, strains, 0.04, random).reshape(60, 60)

    squeezed = heights(0.15)
    assert np.diff(squeezed, axis=0).std() > 1.5 * np.diff(squeezed, axis=1).std()
    assert squeezed.min() >= 0 and squeezed.std() > 2 * heights(0.0).std()


def test_subdividing_a_tube_rounds_it_without_shrinking_it():
    level, turn = np.indices((9, 16)).reshape(2, -1) * np.pi / 8
    points, faces = np.c_[np.sin(turn), level, np.cos(turn)], tube_faces(9, 16)
    fine = subdivision(faces)
    np.testing.assert_allclose(np.linalg.norm((fine.smooth @ points)[:, ::2], axis=1), 1, atol=0.004)
    np.testing.assert_allclose(subdivided_corners(points[faces]), (fine.linear @ points)[fine.faces], atol=1e-12)
