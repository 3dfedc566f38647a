"""The API as a client in another language sees it."""

import os
import stat
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from google.longrunning import operations_proto_pb2 as operations
from google.longrunning.operations_pb2_grpc import OperationsStub
from google.protobuf.descriptor_pool import DescriptorPool
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_status import rpc_status

import stand_ins
from harness import blobs_in, eventually, refused
from sartor.client import Client
from sartor.errors import BadInputError, MissingModelError, UnavailableError
from sartor.rpc import host, listening, transport
from sartor.rpc.service import SERVICES
from sartor.settings import Settings
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1 import types_pb2
from sartor.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from sartor.v1.perception_pb2 import PerceiveRequest
from sartor.v1.perception_pb2_grpc import PerceptionServiceStub

INVALID, NOT_FOUND = grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND


@pytest.fixture
def server(stand_in_settings):
    with (
        host.serve(SERVICES, stand_in_settings, "127.0.0.1:0") as [address],
        transport.open_channel(address) as channel,
    ):
        yield SimpleNamespace(
            address=address,
            channel=channel,
            api=OrchestratorServiceStub(channel),
            operations=OperationsStub(channel),
            client=Client(channel, address),
        )


def failure(method, request):
    with pytest.raises(grpc.RpcError) as caught:
        list(method(request))
    info = ErrorInfo()
    assert rpc_status.from_call(caught.value).details[0].Unpack(info)
    assert info.domain == "sartor"
    return caught.value.code(), info.reason


def upload(server, data=b"person"):
    return server.api.UploadPhoto(iter([api.UploadPhotoRequest(chunk=data)]))


def test_bad_requests_are_refused_with_a_reason(server):
    photo = upload(server).name
    start = server.api.ReconstructOutfit
    for options in (
        {"height_m": 0.0},
        {"height_m": 175.0},
        {"height_m": float("nan")},
        {"preset": 9},
        {"only": [types_pb2.CATEGORY_UNSPECIFIED]},
        {"only": [types_pb2.CATEGORY_BODY]},
        {"person": -1},
        {"seed": -1},
    ):
        request = api.ReconstructOutfitRequest(photo=photo, options=options)
        assert failure(start, request) == (INVALID, "INVALID_OPTION"), options
    for name in ("", "photo.jpg", "photos/../outfits/x", f"{photo}\n", photo.replace("photos", "outfits"), "x" * 10**5):
        assert failure(start, api.ReconstructOutfitRequest(photo=name)) == (INVALID, "INVALID_NAME")
    assert failure(start, api.ReconstructOutfitRequest(photo="photos/" + "0" * 16)) == (NOT_FOUND, "PHOTO_NOT_FOUND")
    request = api.ReconstructOutfitRequest(photo=photo, request_id="x" * 129)
    assert failure(start, request) == (INVALID, "INVALID_REQUEST_ID")
    request = api.DownloadOutfitRequest(name="outfits/" + "0" * 16, file=9)
    assert failure(server.api.DownloadOutfit, request) == (INVALID, "INVALID_FILE")
    for fields, reason in (
        ({"page_size": -1}, "INVALID_PAGE_SIZE"),
        ({"page_token": "é"}, "INVALID_PAGE_TOKEN"),
        ({"filter": "done"}, "INVALID_FILTER"),
        ({"name": "outfits"}, "INVALID_NAME"),
    ):
        request = operations.ListOperationsRequest(**fields)
        assert failure(server.operations.ListOperations, request) == (INVALID, reason)
    assert list(server.client.list_jobs()) == []


def test_a_repeated_request_finds_its_job_after_the_photo_is_gone(server):
    request = api.ReconstructOutfitRequest(photo=upload(server).name, request_id="a")
    first = server.api.ReconstructOutfit(request)
    server.api.DeletePhoto(api.DeletePhotoRequest(name=request.photo))
    assert server.api.ReconstructOutfit(request).name == first.name
    assert server.operations.WaitOperation(operations.WaitOperationRequest(name=first.name)).HasField("response")


def test_waiting_answers_before_the_deadline(server):
    request = operations.WaitOperationRequest(name=server.client.submit(b"hold").name)
    start = time.monotonic()
    assert not server.operations.WaitOperation(request, timeout=3).done
    assert time.monotonic() - start > 1.5


def test_lists_come_in_pages_that_new_items_do_not_shift(server):
    jobs = [server.client.wait(server.client.submit(b"person").name) for _ in range(5)]
    first_jobs = server.operations.ListOperations(operations.ListOperationsRequest(page_size=3))
    first_outfits = server.api.ListOutfits(api.ListOutfitsRequest(page_size=3))
    time.sleep(1)  # DBOS may keep whole seconds
    server.client.reconstruct(b"person")
    more_jobs = server.operations.ListOperations(
        operations.ListOperationsRequest(page_token=first_jobs.next_page_token)
    )
    more_outfits = server.api.ListOutfits(api.ListOutfitsRequest(page_token=first_outfits.next_page_token))

    assert [*first_jobs.operations, *more_jobs.operations] == [job.operation for job in reversed(jobs)]
    assert [*first_outfits.outfits, *more_outfits.outfits] == [job.result() for job in reversed(jobs)]
    assert (len(first_jobs.operations), more_jobs.next_page_token, more_outfits.next_page_token) == (3, "", "")
    request = api.ListOutfitsRequest(page_token=first_jobs.next_page_token)
    assert failure(server.api.ListOutfits, request) == (INVALID, "INVALID_PAGE_TOKEN")


def test_the_sdk_reads_every_page(server, monkeypatch):
    monkeypatch.setattr("sartor_orchestrator.paging.DEFAULT_PAGE_SIZE", 2)
    names = {server.client.reconstruct(b"person").name for _ in range(3)}
    assert {outfit.name for outfit in server.client.list_outfits()} == names
    assert {job.result().name for job in server.client.list_jobs()} == names


def test_an_unused_photo_expires(stand_in_settings, home):
    with (
        host.embed(SERVICES, stand_in_settings.model_copy(update={"sweep_interval_s": 0.05})) as address,
        transport.open_channel(address) as channel,
    ):
        server = SimpleNamespace(api=OrchestratorServiceStub(channel))
        old, new = upload(server), upload(server)
        assert new.expire_time.ToSeconds() == pytest.approx(time.time() + 3600, abs=60)
        os.utime(home / "blobs" / old.name.replace("/", "/default/"), (0, time.time() - 3601))
        eventually(lambda: blobs_in(home) == [new.name.replace("/", "/default/")])


def test_reflection_describes_the_public_api_and_the_stages_are_not_on_its_port(server):
    database = ProtoReflectionDescriptorDatabase(server.channel)
    assert {name for name in database.get_services() if not name.startswith("grpc.")} == {
        "sartor.v1.OrchestratorService",
        "google.longrunning.Operations",
    }
    method = DescriptorPool(database).FindServiceByName("sartor.v1.OrchestratorService").methods_by_name
    assert method["ReconstructOutfit"].output_type.full_name == "google.longrunning.Operation"
    with pytest.raises(grpc.RpcError) as caught:
        list(PerceptionServiceStub(server.channel).Perceive(PerceiveRequest()))
    assert caught.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_health_is_serving_only_once_the_models_are_loaded(stand_in_settings, tmp_path, monkeypatch):
    address = f"unix:{tmp_path}/s"
    seen = []

    def check():
        with transport.open_channel(address) as channel:
            for name in ("", "sartor.v1.PerceptionService"):
                seen.append(HealthStub(channel).Check(HealthCheckRequest(service=name)).status)

    monkeypatch.setattr(stand_ins.Perception, "load_models", lambda self: check())
    with host.serve(["perception"], stand_in_settings, address):
        check()
    assert seen == [HealthCheckResponse.NOT_SERVING] * 2 + [HealthCheckResponse.SERVING] * 2


def test_a_server_without_its_models_does_not_start(stand_in_settings, monkeypatch):
    def missing(self):
        raise MissingModelError("MODEL_MISSING", "pull the models")

    monkeypatch.setattr(stand_ins.Templates, "load_models", missing)
    with refused(MissingModelError, "MODEL_MISSING"), host.serve(SERVICES, stand_in_settings, "127.0.0.1:0"):
        pass


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "example.invalid:1", "dns:///localhost:1"])
def test_only_loopback_addresses_pass(address):
    with refused(BadInputError, "NOT_LOOPBACK"):
        listening.check_address(address, SERVICES, Settings())


@pytest.mark.parametrize("address", [":1", "50051", "localhost", "127.0.0.1:65536", "127.0.0.1:http"])
def test_malformed_addresses_are_named(address):
    with refused(BadInputError, "INVALID_ADDRESS"):
        listening.check_address(address, SERVICES, Settings())


def test_two_servers_cannot_share_a_port(server, stand_in_settings):
    with refused(UnavailableError, "CANNOT_LISTEN"), host.serve(["perception"], stand_in_settings, server.address):
        pass


def test_other_users_can_open_neither_the_embedded_socket_nor_the_data(stand_in_settings, home):
    with host.embed(SERVICES, stand_in_settings) as address:
        socket = Path(address.removeprefix("unix:"))
        assert socket.is_socket()
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in (socket.parent, *home.iterdir())} == {0o700}
    assert not socket.parent.exists()


def test_the_sdk_and_the_command_import_no_torch():
    script = """import sys, sartor.client, sartor_cli.commands as commands
for name in commands.COMMANDS: commands.app_for([name])
print({'torch', 'numpy', 'dbos'} & set(sys.modules))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
