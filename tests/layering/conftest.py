import pytest

from sartor.settings import Settings
from sartor.synth.scanner import scan
from sartor.synth.subjects import make_subject
from sartor_layering.layerer import Layerer

THREE_LAYERS = 11  # a seed that no network was trained on, whose subject wears trousers, a top and a jacket


@pytest.fixture(scope="session")
def person(body):
    return make_subject(body, THREE_LAYERS)


@pytest.fixture(scope="session")
def scanned(person):
    return scan(person, 0)


@pytest.fixture(scope="session")
def layerer(_own_settings):
    return Layerer(Settings())
