import pytest
import torch

from sartor.observation import BACKGROUND
from sartor.options import Preset, ReconstructionOptions
from sartor_reconstruction.pipeline import reconstruct
from sartor_templates.fitting import fit_templates


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_draws_the_figure_that_the_cpu_does(body, photo, observation, labels_of):
    options, drawn = ReconstructionOptions(Preset.PREVIEW), []
    for device in ("cpu", "cuda"):
        templates = fit_templates(body, observation, options, device)
        drawn.append(labels_of(reconstruct(photo, observation, templates, options, device, lambda _: None)))
    assert (drawn[0] != drawn[1]).sum() < 0.03 * (observation.labels != BACKGROUND).sum()
