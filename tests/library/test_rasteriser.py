"""The reference casts a ray through each pixel with dense linear algebra, and shares no code with the rasteriser."""

import numpy as np
import pytest
import torch

from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import interpolate, rasterise, with_edge_gradients

WIDTH, HEIGHT, FOCAL = 48, 36, 50.0


def cast(points, faces, values, samples=1):
    x, y = ((torch.arange(side * samples) + 0.5) / samples - side / 2 for side in (WIDTH, HEIGHT))
    rays = torch.stack(torch.broadcast_tensors(x[None], -y[:, None], torch.tensor(-FOCAL)), -1).double()
    # A ray that meets a face is a positive combination of its corners.
    mix = torch.einsum("fkd,hwd->hwfk", torch.linalg.inv(points.double()[faces].mT), rays)
    depth, face = torch.where((mix >= 0).all(-1), FOCAL / mix.sum(-1), torch.inf).min(-1)
    weights = mix.take_along_dim(face[..., None, None], 2)[:, :, 0]
    image = (values.double()[faces[face]] * (weights / weights.sum(-1, keepdim=True))[..., None]).sum(2)
    return torch.where(depth.isfinite(), face, -1), depth, image * depth.isfinite()[..., None]


def render(points, faces, values, zoom=1):
    camera = Camera.centred(np.eye(4), zoom * FOCAL, zoom * WIDTH, zoom * HEIGHT)
    screen = camera.project(points)
    fragments = rasterise(screen, faces, camera.size)
    return screen, fragments, interpolate(values, screen, faces, fragments)


def soup(seed):
    torch.manual_seed(seed)
    return torch.randn(36, 3) * 0.6 - torch.tensor([0, 0, 3.0]), torch.arange(36).view(-1, 3), torch.rand(36, 2)


@pytest.mark.parametrize("seed", range(3))
def test_values_match_ray_casting(seed):
    _, fragments, image = render(*soup(seed))
    face, depth, expected = cast(*soup(seed))
    assert 0.1 < (face >= 0).float().mean() < 0.9
    assert torch.equal(fragments.face, face)
    torch.testing.assert_close(fragments.depth, depth.float(), rtol=1e-4, atol=0)
    torch.testing.assert_close(image, expected.float(), rtol=0, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_interior_gradients_match_ray_casting(seed):
    points, faces, values = soup(seed)
    inputs, probe = (points.requires_grad_(), values.requires_grad_()), torch.rand(HEIGHT, WIDTH, 2)
    ours = torch.autograd.grad((render(points, faces, values)[2] * probe).sum(), inputs)
    expected = torch.autograd.grad((cast(points, faces, values)[2] * probe).sum(), inputs)
    torch.testing.assert_close(ours, expected, rtol=1e-2, atol=1e-2)


def test_edge_gradients_match_differences_of_a_supersampled_picture():
    behind = [[-1.3, -1, -3.5], [1.4, -0.9, -3.6], [0.1, 1.1, -3.4]]
    before = [[-0.1, -0.7, -2.5], [1.0, 0.1, -2.6], [-0.8, 0.6, -2.4]]
    points, faces = torch.tensor(behind + before, requires_grad=True), torch.arange(6).view(2, 3)
    colours = torch.tensor([[0.4]] * 3 + [[1.0]] * 3)

    def loss(image):
        return (image[..., 0] * (0.5 + (torch.arange(image.shape[1]) + 0.5) / image.shape[1])).mean()

    screen, fragments, image = render(points, faces, colours, zoom=5)
    loss(with_edge_gradients(image, screen, faces, fragments)).backward()
    nudges = 0.03 * torch.eye(18).view(18, 6, 3)
    ahead, back = (
        torch.stack([loss(cast(points.detach() + sign * nudge, faces, colours, samples=6)[2]) for nudge in nudges])
        for sign in (1, -1)
    )
    expected = ((ahead - back) / 0.06).view(6, 3)
    assert (points.grad - expected).norm() < 0.04 * expected.norm()


def test_faces_that_share_edges_leave_no_cracks_on_pixel_centres():
    screen = torch.tensor([[0.5, 0.5, 1], [8.5, 0.5, 1], [8.5, 8.5, 1], [0.5, 8.5, 1]])
    assert (rasterise(screen, torch.tensor([[0, 1, 2], [0, 2, 3]]), (9, 9)).face >= 0).all()


@pytest.mark.parametrize("corner", [[4, 8, -1], [torch.nan, 8, 1], [4, 0, 1]], ids=["behind", "nan", "flat"])
def test_unusable_faces_are_left_out(corner):
    screen = torch.tensor([[0.0, 0, 1], [8, 0, 1], corner])
    assert (rasterise(screen, torch.tensor([[0, 1, 2]]), (9, 9)).face == -1).all()
