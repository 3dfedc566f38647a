"""Each container's command and settings start its real service here, and its probes answer.

What stands in for the pod: addresses become free ports on loopback, volumes become folders, Secrets hold this test's
values, and the device is the CPU.
"""

import json
import math
import os
import re
import socket
import subprocess
import sys
import sysconfig
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from kubernetes.utils import parse_quantity

from backends import TOOLS, answers, free_port
from certificates import write_identity
from harness import eventually
from sartor.client import Client
from sartor.formats.glb_reader import read_glb
from sartor.keys import digest_of
from sartor.options import Preset, ReconstructionOptions
from sartor.rpc import transport
from sartor.sample import sample_photo
from sartor.settings import Settings

ROOT = Path(__file__).parents[2]
TRITON = ROOT / "build/triton/pytriton/tritonserver"
KEY = "a-key"


class Pods:
    def __init__(self, built, folder, postgres, minio):
        self.ports, self.folder = defaultdict(free_port), folder  # by a Deployment's name and its own port
        self._settings = {x["metadata"]["name"]: x["data"] for x in built if x["kind"] == "ConfigMap"}
        self._secrets = {"sartor-store": minio.environment, "sartor-database": {"url": postgres.url("postgres")}}
        self.ca = write_identity(folder / "sartor-tls")["tls_ca"]
        (folder / "sartor-keys").mkdir()
        (folder / "sartor-keys/keys").write_text(f"shop {digest_of(KEY)}")

    def launch(self, deployment):
        """The command and the environment."""
        name, template = deployment["metadata"]["name"], deployment["spec"]["template"]
        [container], variables = template["spec"]["containers"], {}
        for source in container["envFrom"]:
            [(kind, reference)] = source.items()
            variables |= (self._settings if kind == "configMapRef" else self._secrets)[reference["name"]]
        variables |= {x["name"]: self._value(x, template) for x in container["env"]}
        volumes = {x["name"]: x for x in template["spec"]["volumes"]}
        mounts = {x["mountPath"]: self._folder_of(volumes[x["name"]], name) for x in container["volumeMounts"]} | {
            "/app": ROOT
        }

        def here(text):
            text = re.sub(r"\$\((\w+)\)", lambda x: variables[x[1]], text)
            text = re.sub(r"dns:///([\w-]+):(\d+)", lambda x: f"dns:///localhost:{self.ports[x[1], int(x[2])]}", text)
            text = re.sub(r"(0\.0\.0\.0:|-port=)(\d+)", lambda x: f"{x[1]}{self.ports[name, int(x[2])]}", text)
            text = re.sub(f"(^|=)({'|'.join(mounts)})(?=/|$)", lambda x: f"{x[1]}{mounts[x[2]]}", text)
            return text.replace("0.0.0.0", "127.0.0.1")

        command, variables = list(map(here, container["command"])), {k: here(x) for k, x in variables.items()}
        path = os.pathsep.join(map(str, (Path(sys.executable).parent, TRITON / "bin", os.defpath)))
        if command[0] == "tritonserver":  # the image has these where the server expects them
            command += [f"--backend-directory={TRITON}/backends", f"--cache-directory={TRITON}/caches"]
            variables["LD_LIBRARY_PATH"] = sysconfig.get_config_var("LIBDIR")
        del variables["NUMBA_CACHE_DIR"]  # compiling every kernel again would take minutes
        return command, variables | {"PATH": path, "SARTOR_DEVICE": "cpu"}

    def _value(self, variable, template):
        match variable.get("valueFrom"):
            case {"fieldRef": {"fieldPath": path}}:
                return template["metadata"]["labels"][path.split("'")[1]]
            case {"resourceFieldRef": {"resource": "requests.cpu"}}:
                return str(math.ceil(parse_quantity(template["spec"]["containers"][0]["resources"]["requests"]["cpu"])))
            case {"secretKeyRef": reference}:
                return self._secrets[reference["name"]][reference["key"]]
        return variable["value"]

    def _folder_of(self, volume, pod):
        if "persistentVolumeClaim" in volume:
            return Settings().cache
        folder = self.folder / (volume["secret"]["secretName"] if "secret" in volume else f"{pod}-{volume['name']}")
        folder.mkdir(exist_ok="secret" in volume)
        return folder

    def passes(self, name, probe):
        with suppress(OSError, grpc.RpcError):
            match probe:
                case {"grpc": asked}:
                    with transport.open_channel(f"127.0.0.1:{self.ports[name, asked['port']]}") as channel:
                        answer = HealthStub(channel).Check(HealthCheckRequest(service=asked.get("service")), 5)
                    return answer.status == HealthCheckResponse.SERVING
                case {"httpGet": asked}:
                    return answers(f"http://127.0.0.1:{self.ports[name, asked['port']]}{asked['path']}")
                case {"tcpSocket": asked}:
                    return socket.create_connection(("127.0.0.1", self.ports[name, asked["port"]])).close() is None


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_every_container_starts_and_together_they_do_a_job(built, overlay, postgres, minio, body, tmp_path):
    pods, deployments = (
        Pods(built[overlay], tmp_path, postgres, minio),
        [x for x in built[overlay] if x["kind"] == "Deployment"],
    )
    with ExitStack() as stack:
        launched = {x["metadata"]["name"]: pods.launch(x) for x in deployments}
        for deployment, (name, (command, environment)) in zip(deployments, launched.items(), strict=True):
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
            stack.callback(process.terminate)
            [container] = deployment["spec"]["template"]["spec"]["containers"]
            for probe in (container[f"{x}Probe"] for x in ("startup", "readiness", "liveness")):
                eventually(lambda: process.poll() is not None or pods.passes(name, probe), 240)  # noqa: B023
                assert process.poll() is None, Path(log.name).read_text()
            assert answers(f"http://127.0.0.1:{pods.ports[name, 9090]}/metrics")

        address = f"localhost:{pods.ports['sartor-orchestrator', 50051]}"
        sample_photo(body).save(tmp_path / "figure.png")
        with Client.connect(address, KEY, pods.ca) as client:
            outfit = client.reconstruct(tmp_path / "figure.png", ReconstructionOptions(Preset.PREVIEW))
            assert (
                len(read_glb(client.download(client.try_on(outfit.name, [(outfit.name, [])]).outfit.name)).layers) > 2
            )
        call = [
            TOOLS / "grpcurl",
            "-cacert",
            pods.ca,
            "-H",
            f"authorization: Bearer {KEY}",
            "-d",
            json.dumps({"name": outfit.name}),
        ]
        found = subprocess.run(
            [*call, address, "sartor.v1.OrchestratorService/GetOutfit"], capture_output=True, check=True
        )
        assert json.loads(found.stdout)["name"] == outfit.name

        environment = launched["sartor-guidance"][1] | {"SARTOR_DATABASE_URL": postgres.url("postgres")}
        checked = subprocess.run(["sartor", "doctor"], env=environment, capture_output=True, text=True)
        assert (checked.returncode, "ready at" in checked.stdout) == (0, overlay == "gpu"), checked.stdout
