"""The Triton kernels against the CPU's: on a GPU where there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch

from sartor.geometry.tetrahedra import march
from sartor.rendering import cpu
from sartor.rendering.kernels import NEAR
from sartor_reconstruction.fields import kernels as field_kernels
from sartor_reconstruction.fields.hash_grid import cell_sizes
from tetrahedral_grid import grid

pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WIDTH, HEIGHT = 45, 31
# The interpreter works out masked lanes too.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")


@pytest.fixture
def cuda():
    from sartor.rendering import cuda

    return cuda


@pytest.fixture(scope="module")
def scene():
    """A ball of small faces that share edges, among large ones that leave the picture, and two unusable ones."""
    torch.manual_seed(0)
    nodes, tetrahedra = grid(7)
    edges, ball_faces = march(tetrahedra, np.linalg.norm(nodes, axis=1) - 0.36)
    ball = torch.tensor(nodes[edges].mean(1) * (30, 30, 1) + (22.2, 15.1, 3)).float() + 0.01 * torch.rand(len(edges), 3)
    loose = torch.rand(21, 3) * torch.tensor([70, 50, 2]) + torch.tensor([-12, -10, 2.4])
    loose[-1, 2], loose[-4, 0] = -1, torch.nan
    faces = torch.cat([torch.from_numpy(ball_faces), len(ball) + torch.arange(21).view(-1, 3)])
    screen = torch.cat([ball, loose])
    return screen, faces, *cpu.nearest(screen, faces, WIDTH, HEIGHT)


def assert_same(name, back_end, *inputs):
    found = getattr(back_end, name)(*(x.to(DEVICE) if torch.is_tensor(x) else x for x in inputs))
    expected = getattr(cpu, name)(*inputs)
    assert all(x.abs().sum() > 0 for x in (expected if isinstance(expected, tuple) else [expected]))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4, check_device=False, check_dtype=False)


def test_visibility(cuda, scene):
    assert_same("nearest", cuda, *scene[:2], WIDTH, HEIGHT)


def test_interpolation_and_its_gradients(cuda, scene):
    values = torch.rand(len(scene[0]), 3)
    assert_same("interpolated", cuda, values, *scene[:3])
    assert_same("interpolation_gradients", cuda, values, *scene[:3], torch.rand(HEIGHT, WIDTH, 3))


def test_edge_gradients(cuda, scene):
    assert_same("edge_gradients", cuda, *scene, *torch.rand(2, HEIGHT, WIDTH, 2))


def test_label_cost(cuda, scene):
    labels = (torch.arange(len(scene[1])) - len(scene[1]) + 8).clamp(min=0) % 3 + 1
    assert_same("label_cost", cuda, *scene, labels, torch.rand(4, HEIGHT, WIDTH))


@pytest.mark.parametrize("scatter", [False, True])
def test_the_hash_grid(scatter):
    from sartor_reconstruction.fields import cuda

    torch.manual_seed(0)
    resolutions = torch.tensor(1 / cell_sizes(1024)[::5], dtype=torch.float32)
    expected = 2 * torch.rand(300, 3) - 1, torch.randn(4, 2**10, 2), resolutions, torch.randn(4, 2, 300)
    found = [x.clone().to(DEVICE) for x in expected]
    (field_kernels.scatter if scatter else field_kernels.gather)(*(x.numpy() for x in expected), 0, 4)
    cuda.run(*found, scatter=scatter)
    torch.testing.assert_close(found, list(expected), rtol=0, atol=1e-3, check_device=False)


def test_nvdiffrast_is_given_clip_space_and_its_answer_is_read_back(scene, monkeypatch):
    """A stand-in follows its documentation: face numbers start at 1, and the first row is at y = -1."""

    def rasterize(context, corners, faces, resolution, grad_db):
        assert faces.dtype == torch.int32
        x, y, z, w = corners[0].cpu().unbind(1)
        assert torch.equal(z.abs() < w, w > NEAR)
        screen = torch.stack([(x / w + 1) * resolution[1] / 2, (y / w + 1) * resolution[0] / 2, w], 1)
        face = cpu.nearest(screen, faces.cpu().long(), *resolution[::-1])[0]
        return torch.nn.functional.pad(face[None, ..., None] + 1.0, (3, 0)).to(DEVICE), None

    package = ModuleType("nvdiffrast")
    package.torch = SimpleNamespace(RasterizeCudaContext=lambda device: None, rasterize=rasterize)
    monkeypatch.setitem(sys.modules, "nvdiffrast", package)
    monkeypatch.setitem(sys.modules, "nvdiffrast.torch", package.torch)
    from sartor.rendering import nvdiffrast

    monkeypatch.delitem(sys.modules, nvdiffrast.__name__)
    assert_same("nearest", nvdiffrast, *scene[:2], WIDTH, HEIGHT)


def test_every_kernel_compiles_for_an_h100(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "support/compile_for_gpu.py"], env=environment, check=True
    )
    assert len(list(tmp_path.rglob("*.cubin"))) == 7
