import pytest
import torch
from transformers import Dinov2Model

from sartor.settings import Settings
from sartor_perception.dinov2 import Dinov2
from sartor_perception.models import DINOV2


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.08)])
def test_it_gives_what_transformers_does(dtype, tolerance):
    torch.manual_seed(0)
    folder, image = DINOV2.fetch(Settings().cache), torch.randn(2, 3, 70, 42)
    ours = Dinov2(folder, torch.device("cpu"), dtype)
    *_, last = ours.blocks(image)
    with torch.no_grad():
        expected = Dinov2Model.from_pretrained(folder)(image).last_hidden_state
    assert (ours.normalised(last) - expected).norm() < tolerance * expected.norm()
