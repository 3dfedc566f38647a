"""Keys, tokens, tenants and TLS."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import grpc
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from google.longrunning import operations_proto_pb2 as operations
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from backends import free_port
from certificates import write_identity
from harness import blobs_in, refused
from sartor.client import Client
from sartor.errors import BadInputError, MisconfiguredError, UnauthenticatedError, UnavailableError
from sartor.keys import digest_of
from sartor.rpc import host, listening, transport
from sartor.rpc.service import SERVICES
from sartor.settings import Settings
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.perception_pb2 import PerceiveRequest
from sartor.v1.perception_pb2_grpc import PerceptionServiceStub

METHODS = {
    x.name: x for file in (api, operations) for y in file.DESCRIPTOR.services_by_name.values() for x in y.methods
}
KEYS = {"shop": "first-key", "sho": "second-key"}  # one name is a prefix of the other


@pytest.fixture
def keys_file(tmp_path):
    (file := tmp_path / "keys").write_text(
        "".join(f"{tenant} {digest_of(key)}  # a note\r\n" for tenant, key in KEYS.items())
    )
    return file


@pytest.fixture
def serving(stand_in_settings):
    @contextmanager
    def serving(services=SERVICES, **changes):
        with host.serve(services, stand_in_settings.model_copy(update=changes), "127.0.0.1:0") as [address]:
            yield address

    return serving


@pytest.fixture
def server(serving, keys_file):
    with serving(api_keys_file=keys_file) as address, transport.open_channel(address) as channel:

        def call(name, key, /, timeout=10, **fields):
            """The responses, and the status code."""
            method, found = METHODS[name], []
            request = GetMessageClass(method.input_type)(**fields).SerializeToString()
            stub = channel.stream_stream(f"/{method.containing_service.full_name}/{name}")
            answer = stub(iter([request]), timeout, key and [("authorization", f"Bearer {key}")])
            with suppress(grpc.RpcError):
                found.extend(map(GetMessageClass(method.output_type).FromString, answer))
            return found, answer.code()

        yield SimpleNamespace(call=call, client=lambda key: Client(channel, address, key))


def test_every_rpc_needs_credentials(server, home):
    for name in METHODS:
        for key in (None, "wrong", digest_of(KEYS["shop"])):
            assert server.call(name, key) == ([], grpc.StatusCode.UNAUTHENTICATED), name
    assert blobs_in(home) == []


def test_no_rpc_reaches_another_tenants_things(server, home):
    own, other = KEYS.values()
    client = server.client(own)
    job, theirs = (x.wait(x.submit(b"person", request_id="same").name) for x in (client, server.client(other)))
    outfit, scan = job.result().name, client.upload_scan(b"ply").name
    assert theirs.result().name == outfit  # the same name, for another thing
    server.client(other).delete_job(theirs.name)
    photo, motion = (server.call(f"Upload{kind}", own, chunk=b"x")[0][0].name for kind in ("Photo", "Motion"))
    their_outfit = server.client(other).reconstruct(b"other").name
    before = blobs_in(home)

    named = [
        ("DeletePhoto", {"name": photo}),
        ("DeleteMotion", {"name": motion}),
        ("ReconstructOutfit", {"photo": photo}),
        ("ReconstructOutfit", {"scan": scan}),
        ("TryOn", {"person": outfit, "wear": [{"outfit": their_outfit}]}),
        ("TryOn", {"person": their_outfit, "wear": [{"outfit": outfit}]}),
        ("AnimateOutfit", {"name": their_outfit, "motion": motion}),
        ("AnimateOutfit", {"name": outfit, "motion": motion}),
        *((x, {"name": outfit}) for x in ("GetOutfit", "DownloadOutfit", "DeleteOutfit", "RenderOutfit")),
        *((x, {"name": outfit}) for x in ("ExportGarment", "SignDownload")),
        *((x, {"name": scan}) for x in ("GetScan", "DownloadScan", "DeleteScan", "SegmentScan", "SignDownload")),
        *((f"{x}Operation", {"name": job.name}) for x in ("Get", "Wait", "Cancel", "Delete")),
    ]
    for name, fields in named:
        assert server.call(name, other, **fields) == ([], grpc.StatusCode.NOT_FOUND), name
    listed = {
        name: str(server.call(name, other, timeout=3.5)[0]) for name in METHODS if name.startswith(("List", "Watch"))
    }
    assert not any(x.split("/")[1] in text for text in listed.values() for x in (outfit, scan))
    assert their_outfit in listed["WatchJobs"]
    assert {name for name, _ in named} | listed.keys() == {x for x in METHODS if not x.startswith("Upload")}
    assert blobs_in(home) == before
    assert {x.split("/")[1] for x in before} == KEYS.keys()
    assert client.download(outfit).startswith(b"person")


def test_a_key_is_revoked_and_added_without_a_restart(server, keys_file, sartor):
    keys_file.write_text(f"sho {digest_of(KEYS['sho'])}")
    new = sartor("key", "late-comer", "--file", keys_file).stdout.strip()

    assert new not in keys_file.read_text()
    assert [list(server.client(key).list_jobs()) for key in (new, KEYS["sho"])] == [[], []]
    with refused(UnauthenticatedError, "BAD_CREDENTIALS"):
        list(server.client(KEYS["shop"]).list_jobs())
    keys_file.write_text("a plain key")
    with refused(MisconfiguredError, "BAD_KEYS_FILE"):
        list(server.client(new).list_jobs())


@pytest.fixture
def issuer():
    key = rsa.generate_private_key(65537, 2048)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "one"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"keys": [public]} if self.path == "/keys" else {"jwks_uri": f"{url}/keys"}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url, key
        server.shutdown()


def test_oidc_tokens(serving, issuer, home):
    url, key = issuer

    def token(signer=key, algorithm="RS256", **changes):
        claims = {"iss": url, "aud": "sartor", "exp": time.time() + 60, "sub": "x", "org": "shop"} | changes
        return jwt.encode({k: x for k, x in claims.items() if x is not None}, signer, algorithm, {"kid": "one"})

    wrong = [{"aud": "other"}, {"iss": "other"}, {"exp": time.time() - 99}, {"exp": None}, {"org": None}, {"org": 7}]
    wrong += [{"signer": rsa.generate_private_key(65537, 2048)}, {"signer": None, "algorithm": "none"}]
    with serving(oidc_issuer=url, oidc_audience="sartor", oidc_tenant_claim="org") as address:
        for name in ("shop", "../Shop"):
            with Client.connect(address, token(org=name)) as client:
                client.upload_scan(b"ply")
        for changes in wrong:
            with Client.connect(address, token(**changes)) as client, refused(UnauthenticatedError, "BAD_CREDENTIALS"):
                client.upload_scan(b"ply")
    assert [x.split("/")[1][:5] for x in blobs_in(home)] == ["oidc.", "shop"]


def test_tls_for_callers_and_mutual_tls_between_services(serving, tmp_path, keys_file):
    ours, stranger, public = (write_identity(tmp_path / name) for name in ("ours", "stranger", "public"))
    face = {"public_tls_certificate": public["tls_certificate"], "public_tls_key": public["tls_key"]}
    health = f"127.0.0.1:{free_port()}"
    with (
        serving(["perception"], **ours, health_address=health) as stage,
        serving(
            SERVICES[:1] + SERVICES[2:], **ours, **face, api_keys_file=keys_file, perception_address=stage
        ) as address,
    ):
        with Client.connect(address, KEYS["shop"], public["tls_ca"]) as client:
            client.reconstruct(b"person")
        for ca in (None, stranger["tls_ca"]):
            with Client.connect(address, KEYS["shop"], ca) as client, refused(UnavailableError, "UNAVAILABLE"):
                client.upload_scan(b"ply")

        impostor = Settings(**stranger | {"tls_ca": ours["tls_ca"]})
        for channel in (
            transport.open_channel(stage),
            transport.open_channel(stage, ca=ours["tls_ca"]),
            transport.open_service_channel(stage, impostor),
        ):
            with channel, pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
                list(PerceptionServiceStub(channel).Perceive(PerceiveRequest(), timeout=10))
        with transport.open_channel(health) as plain:
            assert HealthStub(plain).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
            with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
                list(PerceptionServiceStub(plain).Perceive(PerceiveRequest()))


def test_nothing_goes_beyond_loopback_without_all_that_it_needs(tmp_path, keys_file):
    """Only the checks are called: nothing listens or connects."""
    parts = [
        write_identity(tmp_path),
        {"blob_url": "s3://b"},
        {"database_url": "postgresql:///d"},
        {"api_keys_file": keys_file},
    ]

    def without(*missing):
        return Settings(**{name: x for k, part in enumerate(parts) if k not in missing for name, x in part.items()})

    listening.check_address("0.0.0.0:1", ["orchestrator"], without())
    listening.check_address("0.0.0.0:1", ["templates"], without(2, 3))
    for service, missing, words in (("templates", 0, "TLS"), ("templates", 1, "BLOB"), *(
        ("orchestrator", k, x) for k, x in enumerate(("TLS", "BLOB", "DATABASE", "KEYS"))
    )):  # fmt: skip
        with refused(BadInputError, "NOT_LOOPBACK") as caught:
            listening.check_address("0.0.0.0:1", [service], without(missing))
        assert words in str(caught.value)
    with refused(BadInputError, "NOT_LOOPBACK"):
        transport.identity_for("ipv4:127.0.0.1:1,192.0.2.1:1", without(0))


def test_half_a_setting_is_named_and_no_secret_is_printed(sartor):
    result = sartor("jobs", "list", SARTOR_TLS_KEY="key.pem", SARTOR_DATABASE_URL="postgresql://a:hunter2@/d")
    assert (result.returncode, "hunter2" in result.stderr) == (2, False)
    assert "SARTOR_TLS_CERTIFICATE, SARTOR_TLS_KEY, SARTOR_TLS_CA must be set together" in result.stderr
    assert (
        "belong together"
        in sartor("serve", "orchestrator", "--listen", "127.0.0.1:0", SARTOR_BLOB_URL="memory:///").stderr
    )
