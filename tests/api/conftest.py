import pytest

from sartor.client import Client


@pytest.fixture
def client(stand_in_settings):
    with Client.embedded(stand_in_settings) as client:
        yield client
