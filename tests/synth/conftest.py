import pytest

from sartor.synth.subjects import make_subject

THREE_LAYERS = 11  # a seed whose subject wears trousers, a top and a jacket


@pytest.fixture(scope="session")
def subject(body):
    return make_subject(body, THREE_LAYERS)
