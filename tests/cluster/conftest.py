"""A real kube-apiserver on loopback. It has no nodes, so nothing that it accepts is run."""

import os
import secrets
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
import yaml
from kubernetes import config, dynamic
from kubernetes.client import CoreV1Api, VersionApi

from backends import TOOLS, Backend, answers, free_port
from certificates import write_identity
from harness import eventually

K8S = Path(__file__).parents[2] / "deploy/k8s"

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def _fields(**properties):
    return {"type": "object", "properties": properties}


# The part of KEDA's ScaledObject that we use. KEDA_CRD names a file with KEDA's own definition, to use in its place.
TRIGGER = _fields(type=TEXT, metadata={"type": "object", "additionalProperties": TEXT})
SCALED_OBJECT = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "scaledobjects.keda.sh"},
    "spec": {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": _fields(
            spec=_fields(
                scaleTargetRef=_fields(name=TEXT), minReplicaCount=NUMBER, maxReplicaCount=NUMBER,
                triggers={"type": "array", "items": TRIGGER},
            )
        )}}],
    },
}  # fmt: skip


class Etcd(Backend):
    def __init__(self):
        super().__init__()
        self.url, peer = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{free_port()}"
        urls = {"listen-client-urls": self.url, "advertise-client-urls": self.url, "listen-peer-urls": peer}
        urls |= {"initial-advertise-peer-urls": peer, "initial-cluster": f"default={peer}"}
        self._start(TOOLS / "etcd", f"--data-dir={self.folder}/data", *(f"--{k}={x}" for k, x in urls.items()))

    def _is_up(self):
        return answers(f"{self.url}/health")


class ApiServer(Backend):
    def __init__(self, etcd):
        super().__init__()
        identity, token = write_identity(self.folder), secrets.token_hex()
        (self.folder / "tokens").write_text(f"{token},admin,1,system:masters")
        self.kubeconfig = self.folder / "kubeconfig"
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(identity["tls_ca"])}
        entries = {
            "cluster": cluster,
            "user": {"token": token},
            "context": {"cluster": "a", "user": "a", "namespace": "sartor"},
        }
        self.kubeconfig.write_text(
            yaml.dump({"current-context": "a"} | {f"{k}s": [{"name": "a", k: x}] for k, x in entries.items()})
        )
        self.api = config.new_client_from_config(str(self.kubeconfig))
        flags = {
            "etcd-servers": etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": identity["tls_certificate"],
            "tls-private-key-file": identity["tls_key"],
            "token-auth-file": self.folder / "tokens",
            "service-account-key-file": identity["tls_key"],
            "service-account-signing-key-file": identity["tls_key"],
            "service-account-issuer": "sartor-test",
            "service-cluster-ip-range": "10.0.0.0/24",
            "disable-admission-plugins": "ServiceAccount",  # no controller makes the default one
        }
        self._start(TOOLS / "kube-apiserver", *(f"--{name}={value}" for name, value in flags.items()))
        self.client = dynamic.DynamicClient(self.api, str(self.folder / "discovery"))

    def create(self, manifest, **options):
        kind = self.client.resources.get(api_version=manifest["apiVersion"], kind=manifest["kind"])
        return kind.create(manifest, "sartor", query_params=[("fieldValidation", "Strict")], **options)

    def _is_up(self):
        with suppress(Exception):
            return VersionApi(self.api).get_code() and CoreV1Api(self.api).read_namespace("default")


@pytest.fixture(scope="session")
def built():
    def build(name):
        text = subprocess.run([TOOLS / "kustomize", "build", K8S / name], capture_output=True, check=True).stdout
        return list(yaml.safe_load_all(text))

    return {name: build(name) for name in ("cpu", "gpu", "models")}


@pytest.fixture(scope="session")
def cluster(built):
    with closing(Etcd()) as etcd, closing(ApiServer(etcd)) as server:
        own = os.environ.get("KEDA_CRD")
        server.create(yaml.safe_load(Path(own).read_text()) if own else SCALED_OBJECT)
        server.create(next(x for x in built["cpu"] if x["kind"] == "Namespace"))
        eventually(lambda: server.client.resources.search(kind="ScaledObject"))
        yield server
