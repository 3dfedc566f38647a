"""The fused steps against plain torch, and what the optimisation core needs to run."""

import subprocess
import sys

import numpy as np
import torch

from sartor.body import rig
from sartor.body.skinning import Skinning
from sartor.geometry.mesh import diffusion
from sartor.gradients import SparseMap, _on_device, rows_of
from sartor.rendering.normal_maps import miss, miss_in_torch
from sartor.rendering.rasteriser import label_cost, rasterise, with_edge_gradients
from sartor.rendering.topology import Topology
from sartor.stepping import Stepper
from sartor_reconstruction.fields.smooth import _Factors, _Inverses


def assert_alike(fused, plain, *inputs, within=1e-3):
    inputs, results = [x.clone().requires_grad_() for x in inputs], []
    for value in (fused(*inputs), plain(*inputs)):
        pull = torch.linspace(1, 2, value.numel()).view_as(value)
        results.append((value, *torch.autograd.grad(value, inputs, pull)))
    for first, second in zip(*results, strict=True):
        assert (first - second).norm() < within * second.norm()


def test_skinning(truth):
    layer = truth.layers[2]
    weights, vertices = map(torch.from_numpy, (layer.weights, layer.vertices))
    assert_alike(
        Skinning(layer.weights, "cpu"), lambda x, y: rig.apply(rig.blend(weights, x), y), truth.transforms, vertices
    )


def test_the_normal_loss(truth):
    vertices, faces = map(torch.from_numpy, (truth.layers[2].vertices, truth.layers[2].faces))
    rest = faces, torch.nn.functional.normalize(torch.randn(len(faces), 3)), torch.rand(len(faces))
    assert_alike(lambda x: miss(x, *rest), lambda x: miss_in_torch(x, *rest), vertices)


def test_a_cost_of_labels_is_a_loss_on_their_picture(truth):
    camera, topology = truth.camera, Topology.of(truth.layers, "cpu")
    costs = torch.rand(len(truth.layers) + 1, *camera.size[::-1]) + torch.arange(len(truth.layers) + 1)[:, None, None]

    def plain(screen):
        drawn = rasterise(screen, topology.faces, camera.size)
        picture = torch.eye(len(costs))[torch.where(drawn.face < 0, 0, topology.labels[drawn.face])]
        return (with_edge_gradients(picture, screen, topology.faces, drawn) * costs.permute(1, 2, 0)).sum()

    screen = torch.from_numpy(camera.pixels(np.vstack([truth.posed(layer) for layer in truth.layers])))
    assert_alike(lambda x: label_cost(costs, topology.labels, x, topology.faces), plain, screen, within=0.02)


def test_the_gpus_dense_smoothing_is_the_cpus_sparse_one(truth):
    layer, random = truth.layers[-1], np.random.default_rng(0)
    count, systems = len(layer.vertices), [diffusion(layer.vertices, layer.faces, x)[0] for x in (0.09, 0.01)]
    arguments = systems, random.random((2, count)), np.arange(count) + 3, random.random(count + 3), "cpu"
    assert_alike(_Factors(*arguments), _Inverses(*arguments), torch.randn(2, count, 3), within=0.01)


def test_the_gpus_sparse_product_is_the_cpus():
    random = np.random.default_rng(0)
    matrix = rows_of(random.random((20, 4), np.float32), random.integers(9, size=(20, 4)), 9)
    assert_alike(SparseMap(matrix, "cpu"), _on_device(matrix.copy(), "cpu").__matmul__, torch.randn(9, 3))


def test_steps_are_torchs():
    for decays, make in {
        (0.7,): lambda x: torch.optim.SGD(x, 0.1, 0.7),
        (0.7, 0.9): lambda x: torch.optim.Adam(x, 0.1, (0.7, 0.9)),
    }.items():
        ours, theirs = (torch.arange(4.0, requires_grad=True) for _ in range(2))
        stepper, optimiser = Stepper([ours], *decays), make([theirs])
        for _ in range(5):
            stepper.step([ours.detach().cos()], 0.1)
            theirs.grad = theirs.detach().cos()
            optimiser.step()
        torch.testing.assert_close(ours, theirs)


def test_the_core_runs_on_a_bare_machine(observation, templates, tmp_path):
    (tmp_path / "observation").write_bytes(observation.to_bytes())
    (tmp_path / "templates").write_bytes(templates.to_bytes())
    script = """
import pathlib, sys
sys.modules.update(dict.fromkeys("cv2 PIL pydantic safetensors grpc trimesh transformers diffusers anny warp".split()))
from sartor.observation import Observation
from sartor.options import ReconstructionOptions
from sartor.outfit import Outfit
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.pipeline import Reconstructor
seen, start = (pathlib.Path(name).read_bytes() for name in ("observation", "templates"))
inputs = PhotoEvidence(Observation.from_bytes(seen)), Outfit.from_bytes(start), ReconstructionOptions()
print(Reconstructor("cpu", lambda: None, lambda: None).reconstruct(*inputs).layers[0].texture.ndim)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "3\n", done.stderr
