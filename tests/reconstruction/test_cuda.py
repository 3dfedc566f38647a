import numpy as np
import pytest
import torch

from sartor.guidance.queries import Model
from sartor.observation import BACKGROUND
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.loading import reconstructor_of
from sartor_templates.fitting import fit_templates
from tiny_diffusion import random_query

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("geometry", Geometry)
def test_cuda_draws_the_figure_that_the_cpu_does(body, observation, labels_of, geometry):
    options, drawn = ReconstructionOptions(Preset.PREVIEW, geometry=geometry), []
    for device in ("cpu", "cuda"):
        templates = fit_templates(body, observation, options, device)
        reconstructor = reconstructor_of(Settings(device=device), Scorers(Settings(device=device)))
        drawn.append(labels_of(reconstructor.reconstruct(PhotoEvidence(observation), templates, options)))
    assert (drawn[0] != drawn[1]).sum() < 0.03 * (observation.labels != BACKGROUND).sum()


def test_half_precision_gives_nearly_the_cpus_gradient():
    queries = [random_query(Model.COMPACT_CLOTH, 0, 64)]
    (cpu,), (cuda,) = (Scorers(Settings(device=device))(queries) for device in ("cpu", "cuda"))
    assert np.linalg.norm(cuda - cpu) < 0.1 * np.linalg.norm(cpu)
