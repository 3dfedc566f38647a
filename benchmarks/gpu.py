"""Geometry and texture of `standard` on the CPU and on a GPU, from a saved input, and one step beside nvdiffrast.

python benchmarks/gpu.py input.npz --from-photo photo.jpg      # where Sartor is installed
PYTHONPATH=shared:services python benchmarks/gpu.py input.npz  # needs only torch, numpy, scipy, numba, jaxtyping
"""

import argparse
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from sartor.bundles import packed, unpacked
from sartor.metrics.distances import chamfer
from sartor.observation import Observation
from sartor.options import ReconstructionOptions
from sartor.outfit import Outfit
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.pipeline import Reconstructor
from sartor_reconstruction.schedules import schedule_of

OPTIONS = ReconstructionOptions()


def save(photo, file):
    from sartor.body.loading import load_body
    from sartor.formats.photo import read_photo
    from sartor.settings import Settings
    from sartor_perception.perceiver import Perceiver
    from sartor_templates.fitting import fit_templates

    observation = Perceiver(Settings()).perceive(read_photo(photo.read_bytes()), OPTIONS)
    parts = {
        "observation": observation,
        "templates": fit_templates(load_body(Settings().cache), observation, OPTIONS, "cpu"),
    }
    file.write_bytes(packed({name: np.frombuffer(x.to_bytes(), np.uint8) for name, x in parts.items()}))


def unused(*arguments, **options):
    raise AssertionError("`standard` has no prior and no neural texture")


def label_cost_by_nvdiffrast(costs, labels, screen, faces):
    """As one would write it in plain torch: a picture with a channel for each label, antialiased."""
    from sartor.rendering.nvdiffrast import clip_space, context, nvdiffrast

    corners, faces = clip_space(screen, costs.shape[2], costs.shape[1]), faces.int()
    drawn = nvdiffrast.rasterize(context(screen.device), corners, faces, costs.shape[1:], grad_db=False)[0]
    shown = torch.nn.functional.pad(labels, (1, 0))[drawn[..., 3].long()]
    picture = nvdiffrast.antialias(torch.nn.functional.one_hot(shown, len(costs)).float(), drawn, corners, faces)
    return (picture[0] * costs.permute(1, 2, 0)).sum()


def measure(title, evidence, templates, device):
    """The first run compiles. A step is the mean of the template surfaces' last 32."""
    reconstructor, schedule = Reconstructor(device, unused, unused), schedule_of(OPTIONS)
    for _ in range(2):
        begun = time.perf_counter()
        outfit = reconstructor.reconstruct(evidence, templates, OPTIONS)
    whole, ticks = time.perf_counter() - begun, []

    def tick(done):
        torch.get_device_module(device).synchronize()
        ticks.append(time.perf_counter())

    reconstructor.reconstruct(evidence, templates, OPTIONS, tick, replace(schedule, free=frozenset(), hoods=False))
    step = (ticks[schedule.template.steps - 1] - ticks[schedule.template.steps - 33]) / 32
    print(f"{title}: {whole:.2f} s in all, {1000 * step:.1f} ms a step", flush=True)
    return outfit


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("input", type=Path)
    parser.add_argument("--from-photo", type=Path, help="writes the input first")
    arguments = parser.parse_args()
    if arguments.from_photo:
        save(arguments.from_photo, arguments.input)
    parts = {name: x.tobytes() for name, x in unpacked(arguments.input.read_bytes()).items()}
    inputs = PhotoEvidence(Observation.from_bytes(parts["observation"])), Outfit.from_bytes(parts["templates"])
    on_cpu = measure("cpu", *inputs, "cpu")
    if not torch.cuda.is_available():
        return print("There is no GPU.")
    on_gpu = measure(torch.cuda.get_device_name(), *inputs, "cuda")
    for first, second in zip(on_cpu.layers, on_gpu.layers, strict=True):
        apart = chamfer((on_cpu.posed(first), first.faces), (on_gpu.posed(second), second.faces))
        print(f"  {first.category.label}: {1000 * apart:.2f} mm from the CPU's")
    if find_spec("nvdiffrast"):
        with (
            patch("sartor.rendering.silhouettes.label_cost", label_cost_by_nvdiffrast),
            patch("sartor_reconstruction.losses.label_cost", label_cost_by_nvdiffrast),
        ):
            measure("with its silhouettes in plain torch on nvdiffrast", *inputs, "cuda")


if __name__ == "__main__":
    main()
