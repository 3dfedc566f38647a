import numpy as np
import torch

from sartor.geometry.cutting import largest_pieces
from sartor.geometry.tetrahedra import at_crossings, march
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import interpolate, rasterise, with_edge_gradients
from sartor_reconstruction.descent import Descent
from sartor_reconstruction.fields.hash_grid import HashField, cell_sizes, encode
from sartor_reconstruction.fields.kernels import PRIMES
from tetrahedral_grid import euler_number, grid


def encode_in_torch(points, tables, resolutions):
    places, far = (points * resolutions[:, None, None])[:, :, None], torch.arange(8)[:, None] >> torch.arange(3) & 1
    x, y, z = ((places.floor().long() + far) * far.new_tensor(PRIMES)).unbind(-1)
    weights = torch.where(far > 0, places - places.floor(), 1 - (places - places.floor())).prod(-1)
    level = torch.arange(len(tables))[:, None, None]
    return (tables[level, (x ^ y ^ z) % tables.shape[1]] * weights[..., None]).sum(2).mT


def test_the_kernels_agree_with_plain_torch_in_values_and_gradients():
    torch.manual_seed(0)
    points, tables = 2 * torch.rand(3000, 3) - 1, torch.randn(16, 2**10, 2, requires_grad=True)
    resolutions, pull = torch.tensor(1 / cell_sizes(1024), dtype=torch.float32), torch.randn(16, 2, 3000)
    fused, plain = (function(points, tables, resolutions) for function in (encode, encode_in_torch))
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=0)
    torch.testing.assert_close(*(torch.autograd.grad(x, tables, pull) for x in (fused, plain)), atol=1e-4, rtol=0)


def test_a_sphere_becomes_a_torus_from_rendered_views():
    (nodes, tetrahedra), random = grid(28), np.random.default_rng(0)
    cameras = [Camera.orbiting(nodes, yaw, (96, 96), pitch) for yaw in range(0, 360, 45) for pitch in (-50, 0, 50)]
    points = torch.tensor(nodes, dtype=torch.float32)

    def torus(points):
        return torch.hypot(points[:, :2].norm(dim=1) - 0.28, points[:, 2]) - 0.12

    def surface(field):
        edges, faces = map(torch.from_numpy, march(tetrahedra, field.detach().numpy()))
        return at_crossings(points, field, edges, 0.01), faces

    def coverage_and_depth(vertices, faces, camera):
        screen = camera.project(vertices)
        fragments = rasterise(screen, faces, camera.size)
        image = interpolate(
            torch.stack([torch.ones(len(screen)), 5.5 - screen[:, 2]], 1), screen.detach(), faces, fragments
        )
        return with_edge_gradients(image, screen, faces, fragments)

    targets, sphere = (
        [coverage_and_depth(*surface(torus(points)), camera) for camera in cameras],
        points.norm(dim=1) - 0.33,
    )
    field = HashField(cell_sizes(1024)[:5], np.full(5, 0.2), 1, 2**15, random, "cpu")

    def losses():
        while True:
            mesh, views = surface(sphere + field(points)[:, 0]), random.integers(len(cameras), size=3)
            yield sum((coverage_and_depth(*mesh, cameras[x]) - targets[x]).abs().sum() for x in views)

    assert euler_number(surface(sphere)[1].numpy()) == 2
    Descent(150, 1e-2).run(field.parameters, losses(), lambda done: None)
    vertices, faces = surface(sphere + field(points)[:, 0])
    faces = largest_pieces(faces.numpy())
    assert euler_number(faces) == 0
    assert torus(vertices[np.unique(faces)]).abs().mean() < 0.01
