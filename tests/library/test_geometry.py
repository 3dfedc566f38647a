import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from sartor.geometry import rotations
from sartor.geometry.cutting import trim
from sartor.geometry.mesh import face_normals, rim_edges, rim_loops, unique_edges, vertex_areas
from sartor.geometry.remeshing import remesh
from sartor.geometry.sections import ANGLES, Axis, Sections, tube_faces
from sartor.geometry.unwrapping import unwrap

UPRIGHT = Axis(np.zeros(3), np.array([0.0, 1, 0]))


def lathe(radii):
    heights = np.linspace(0, 1, len(radii))[:, None]
    rings = np.broadcast_arrays(radii[:, None] * np.sin(ANGLES), heights, radii[:, None] * np.cos(ANGLES))
    return np.stack(rings, -1).reshape(-1, 3), tube_faces(len(radii), len(ANGLES))


def test_trimming_leaves_a_flat_rim_and_no_slivers():
    vertices, faces = lathe(np.full(30, 0.2))
    cut, kept = trim(faces, vertices[:, 1] - 0.4 - 0.5 * vertices[:, 0])
    trimmed = cut @ vertices
    rim = min((trimmed[loop] for loop in rim_loops(kept)), key=lambda points: points[:, 1].mean())
    np.testing.assert_allclose(rim[:, 1], 0.4 + 0.5 * rim[:, 0], atol=1e-9)
    assert vertex_areas(trimmed, kept).sum() == pytest.approx(0.6 * 2 * np.pi * 0.2, rel=0.01)
    assert trimesh.Trimesh(trimmed, kept).face_angles.min() > np.radians(8)


def test_trimming_makes_no_hole():
    vertices, faces = lathe(np.full(30, 0.2))
    assert len(trim(faces, np.linalg.norm(vertices - (0, 0.5, 0.2), axis=1) - 0.1)[1]) == len(faces)


def test_remeshing_gives_an_even_closed_surface():
    sphere = trimesh.creation.uv_sphere(0.1, count=[12, 12])
    blend, faces = remesh(np.array(sphere.vertices), np.array(sphere.faces), 0.025)
    lengths = np.linalg.norm(np.diff((blend @ sphere.vertices)[unique_edges(faces)[0]], axis=1), axis=2)
    assert not len(rim_edges(faces))
    assert lengths.std() < 0.2 * lengths.mean()


def test_hanging_cloth_falls_past_a_waist():
    vertices, faces = lathe(0.1 + 0.2 * np.abs(np.linspace(-0.5, 0.5, 21)))
    sections = Sections.of(vertices, unique_edges(faces)[0], UPRIGHT, np.linspace(0, 1, 21))
    waist = np.array([0.5]), np.array([1.0])
    assert sections.radius(*waist) == pytest.approx(0.1, abs=0.001)
    assert sections.hanging().radius(*waist) == pytest.approx(0.2, abs=0.001)


def test_unwrapping_keeps_one_scale_and_the_grain():
    vertices, faces = lathe(np.full(30, 0.2))
    front = (vertices[faces, 2].mean(1) > 0).astype(int)
    uv = unwrap(vertices, faces, front, np.tile(UPRIGHT.up, (len(faces), 1)))
    flat = np.pad(uv.reshape(-1, 2), ((0, 0), (0, 1)))
    scale = face_normals(flat, np.arange(len(flat)).reshape(-1, 3))[:, 2] / np.linalg.norm(
        face_normals(vertices, faces), axis=1
    )
    assert uv.min() > 0 and uv.max() < 1
    assert scale.std() < 0.01 * abs(scale.mean())
    assert np.corrcoef(np.diff(uv[..., 1]).ravel(), np.diff(vertices[faces, 1]).ravel())[0, 1] < -0.99


def test_rotations_agree_with_scipy_and_have_a_gradient_at_none():
    vectors = np.random.default_rng(0).normal(size=(2, 50, 3)) * np.linspace(0, 1.5, 50)[:, None]
    first, second = map(Rotation.from_rotvec, vectors)
    turns = torch.from_numpy(vectors).requires_grad_()
    product = rotations.product_as_vector(*rotations.quaternion_of(turns))
    np.testing.assert_allclose(product.detach(), (first * second).as_rotvec(), atol=1e-9)
    np.testing.assert_allclose(rotations.matrix_of(turns[0]).detach(), first.as_matrix(), atol=1e-9)
    (slope,) = torch.autograd.grad(rotations.matrix_of(product)[0, 1, 0], turns)
    np.testing.assert_allclose(slope[:, 0], [[0, 0, 1]] * 2, atol=1e-6)
