from dataclasses import replace

import numpy as np
import pytest

from harness import refused
from sartor.errors import BadInputError, SartorError
from sartor.guidance.queries import Model
from sartor.rpc import host, transport
from sartor.rpc.guidance import RemoteGuide, query_to_message
from sartor.rpc.status import raising_sartor_errors
from sartor.settings import Settings
from sartor.v1.guidance_pb2_grpc import GuidanceServiceStub
from sartor_guidance.scorer import Scorers
from tiny_diffusion import random_query

QUERY = random_query(Model.COMPACT_CLOTH, 0)


@pytest.fixture(scope="module")
def channel():
    with host.embed(["guidance"], Settings()) as address, transport.open_channel(address) as channel:
        yield channel


def test_gradients_stream_back_in_order_up_to_the_largest_picture(channel):
    queries = [QUERY, random_query(Model.COMPACT_HUMAN, 1, 512), replace(QUERY, seed=2)]
    for remote, local in zip(RemoteGuide(channel, Settings())(queries), Scorers(Settings())(queries), strict=True):
        np.testing.assert_allclose(remote, local, atol=1e-5)


@pytest.mark.parametrize(
    "fault",
    [{"prior": 0}, {"size": 31}, {"condition": b""}, {"prompt": "x" * 513}, {"seed": -1}, {"pixels": b"\xff" * 12288}],
)
def test_a_bad_query_is_refused(channel, fault):
    message = query_to_message(QUERY)
    for name, value in fault.items():
        setattr(message, name, value)
    with refused(BadInputError, "INVALID_QUERY"), raising_sartor_errors("guidance"):
        list(GuidanceServiceStub(channel).Score(iter([message])))


def test_too_many_pictures_are_refused(channel):
    with refused(BadInputError, "INVALID_QUERY"):
        RemoteGuide(channel, Settings())([QUERY] * 65)


def test_an_absent_service_is_named(tmp_path):
    settings = Settings(guidance_address=f"unix:{tmp_path}/nobody", stage_patience_s=0.1)
    with (
        transport.open_channel(settings.guidance_address) as channel,
        pytest.raises(SartorError, match="guidance service"),
    ):
        RemoteGuide(channel, settings)([QUERY])
