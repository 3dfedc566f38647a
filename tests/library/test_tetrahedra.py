from itertools import combinations, permutations, product

import numpy as np
import pytest
import torch

from sartor.geometry.cutting import clip
from sartor.geometry.mesh import compacted, face_normals, half_edges, rim_loops, unique_edges
from sartor.geometry.reducing import reduced
from sartor.geometry.tetrahedra import at_crossings, march, stacked_prisms
from tetrahedral_grid import euler_number, grid, volumes


@pytest.fixture(scope="module")
def torus():
    nodes, tetrahedra = grid(28)
    field = np.hypot(np.hypot(nodes[:, 0], nodes[:, 1]) - 0.3, nodes[:, 2]) - 0.13
    edges, faces = march(tetrahedra, field)
    return at_crossings(*map(torch.from_numpy, (nodes, field, edges))).numpy(), faces


def marched_in_torch(nodes, field, tetrahedra):
    """A polygon for each tetrahedron, as its centroid and its area towards the outside."""
    centroids, areas = [], []
    for corners in tetrahedra:
        outside = field[corners] > 0
        if 0 < outside.sum() < 4:
            inner, outer = corners[~outside.numpy()], corners[outside.numpy()]
            points = [
                (field[b] * nodes[a] - field[a] * nodes[b]) / (field[b] - field[a]) for a, b in product(inner, outer)
            ]
            diagonals = (
                (points[3] - points[0], points[2] - points[1])
                if len(points) == 4
                else (points[1] - points[0], points[2] - points[0])
            )
            area = torch.linalg.cross(*diagonals) / 2
            areas.append(area * torch.sign(area @ (nodes[outer[0]] - points[0])).detach())
            centroids.append(points[0])
    return torch.stack(centroids), torch.stack(areas)


def test_marching_agrees_with_plain_torch_in_values_and_gradients():
    (nodes, tetrahedra), random = grid(4), np.random.default_rng(0)
    nodes = torch.tensor(nodes + random.uniform(-0.03, 0.03, nodes.shape), requires_grad=True)
    field = torch.tensor(random.normal(size=len(nodes)), requires_grad=True)
    edges, faces = march(tetrahedra, field.detach().numpy())
    a, b, c = at_crossings(nodes, field, torch.from_numpy(edges))[faces.T]

    def measures(points, areas):
        return torch.stack([areas.norm(dim=1).sum(), (points * areas).sum(), *areas.sum(0)])

    ours, plain = (
        measures(a, torch.linalg.cross(b - a, c - a) / 2),
        measures(*marched_in_torch(nodes, field, tetrahedra)),
    )
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(x @ torch.arange(1.0, 6).double(), (nodes, field)) for x in (ours, plain))
    )
    crossed = {
        frozenset(pair)
        for corners in tetrahedra.tolist()
        for pair in combinations(corners, 2)
        if field[list(pair)].prod() < 0
    }
    assert sorted(map(sorted, crossed)) == sorted(map(sorted, edges.tolist()))


def test_a_torus_is_closed_and_faces_outwards(torus):
    vertices, faces = torus
    assert sorted(half_edges(faces).tolist()) == sorted(half_edges(faces)[:, ::-1].tolist())
    assert euler_number(faces) == 0
    assert (vertices[faces[:, 0]] * face_normals(vertices, faces)).sum() / 6 == pytest.approx(
        2 * np.pi**2 * 0.3 * 0.13**2, rel=0.03
    )


def test_reducing_keeps_the_topology_and_the_shape(torus):
    vertices, faces = torus
    fewer = reduced(vertices, faces, 0.1, 0.004)
    assert len(fewer) < 0.3 * len(faces)
    assert euler_number(fewer) == 0
    assert (np.bincount(unique_edges(fewer)[1].ravel()) == 2).all()
    x, y, z = vertices[fewer].mean(1).T
    assert np.abs(np.hypot(np.hypot(x, y) - 0.3, z) - 0.13).max() < 0.015


def test_clipping_cuts_exactly_along_the_zero_line(torus):
    vertices, faces = torus
    edges, half = clip(faces, vertices[:, 0] - 0.01)
    rim = at_crossings(*map(torch.from_numpy, (vertices, vertices[:, 0] - 0.01, edges))).numpy()
    used, half = compacted(half)
    loops = rim_loops(half)
    assert len(loops) == 2
    np.testing.assert_allclose(np.vstack([vertices, rim])[used][np.concatenate(loops), 0], 0.01)


@pytest.mark.parametrize("order", list(permutations(range(4)))[::5])
def test_prisms_fill_the_stack_and_share_their_walls(order):
    square, faces = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]]), np.array([[0, 1, 2], [0, 2, 3]])
    square, faces = square[np.argsort(order)], np.array(order)[faces]
    nodes, tetrahedra = np.vstack([np.add(square, (0, 0, level)) for level in range(3)]), stacked_prisms(faces, 4, 3)
    np.testing.assert_allclose(volumes(nodes, tetrahedra), 1 / 6)
    assert len(rim_loops(march(tetrahedra, nodes[:, 2] - 1.3)[1])) == 1
