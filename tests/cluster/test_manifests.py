"""What a real API server says of the manifests, and whether they fit together."""

import copy
import json
import subprocess
from pathlib import Path

import pytest
from kubernetes.client import BatchV1Api
from kubernetes.dynamic.exceptions import BadRequestError, ForbiddenError

from sartor.rpc.service import SERVICES


def of_kind(manifests, *kinds):
    return [x for x in manifests if x["kind"] in kinds]


def pod_of(template):
    """A workload that breaks the level only draws a warning. Its pod is refused."""
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tried"}, "spec": template["spec"]}


@pytest.mark.parametrize("name", ["cpu", "gpu", "models"])
def test_everything_is_accepted_strictly_and_every_pod_is_restricted(cluster, built, name):
    for manifest in (x for x in built[name] if x["kind"] != "Namespace"):
        cluster.create(manifest, dry_run="All")
    for workload in of_kind(built[name], "Deployment", "Job"):
        cluster.create(pod_of(workload["spec"]["template"]), dry_run="All")


def test_those_checks_can_fail(cluster, built):
    deployment, scaler = (copy.deepcopy(of_kind(built["cpu"], x)[0]) for x in ("Deployment", "ScaledObject"))
    del deployment["spec"]["template"]["spec"]["securityContext"]["seccompProfile"]
    with pytest.raises(ForbiddenError, match="restricted"):
        cluster.create(pod_of(deployment["spec"]["template"]), dry_run="All")
    for manifest in (deployment, scaler):
        manifest["spec"]["replica"] = 1
        with pytest.raises(BadRequestError, match="unknown field"):
            cluster.create(manifest, dry_run="All")


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_each_service_is_selected_budgeted_and_scaled(built, name):
    """The API server accepts a reference to nothing."""
    pods = {x["metadata"]["name"]: x["spec"]["template"] for x in of_kind(built[name], "Deployment")}

    def selected(labels):
        return [name for name, pod in pods.items() if labels.items() <= pod["metadata"]["labels"].items()]

    assert pods.keys() == {f"sartor-{x}" for x in (*SERVICES, *["triton"] * (name == "gpu"))}
    for kind, targets in (
        ("Service", lambda spec: selected(spec["selector"]) * (spec["clusterIP"] == "None")),
        ("PodDisruptionBudget", lambda spec: selected(spec["selector"]["matchLabels"])),
        ("ScaledObject", lambda spec: [spec["scaleTargetRef"]["name"]] * ("sartor_" in str(spec["triggers"]))),
    ):
        assert {x["metadata"]["name"]: targets(x["spec"]) for x in of_kind(built[name], kind)} == {x: [x] for x in pods}
    [settings] = of_kind(built[name], "ConfigMap")
    hosts = {x.removeprefix("dns:///").split(":")[0] for x in settings["data"].values() if x.startswith("dns:")}
    assert hosts == pods.keys() - {"sartor-orchestrator"}
    assert {x["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"] for x in pods.values()} == {
        settings["metadata"]["name"]
    }
    on_gpus = {
        x.removeprefix("sartor-")
        for x, pod in pods.items()
        if "nvidia.com/gpu" in pod["spec"]["containers"][0]["resources"]["limits"]
    }
    assert on_gpus == ({"perception", "layering", "templates", "reconstruction", "triton"} if name == "gpu" else set())
    assert not of_kind(built[name], "Secret")


def test_promtool_accepts_the_alerts_and_the_scalers_queries(built, tmp_path):
    queries = [x["spec"]["triggers"][0]["metadata"]["query"] for x in of_kind(built["gpu"], "ScaledObject")]
    rules = [{"record": f"scaler_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "scalers.yaml").write_text(json.dumps({"groups": [{"name": "scalers", "rules": rules}]}))
    subprocess.run(
        ["promtool", "check", "rules", Path(__file__).parents[2] / "deploy/alerts.yaml", tmp_path / "scalers.yaml"],
        check=True,
    )


def test_training_is_submitted_as_a_job(cluster, sartor):
    arguments = ["layering", "sets/$(HOME) a", "-o", "own.safetensors", "--start", "only-on-the-volume"]
    settings = {"KUBECONFIG": str(cluster.kubeconfig), "SARTOR_TRAIN_IMAGE": "sartor:cuda", "SARTOR_TRAIN_GPUS": "1"}
    result = sartor("train", *arguments, "--on-cluster", **settings)
    assert result.returncode == 0, result.stderr
    [job] = cluster.api.sanitize_for_serialization(BatchV1Api(cluster.api).list_namespaced_job("sartor"))["items"]
    [container] = job["spec"]["template"]["spec"]["containers"]

    assert job["metadata"]["name"] in result.stdout
    assert container["command"] + container["args"] == ["sartor", "train", *(x.replace("$", "$$") for x in arguments)]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
    cluster.create(pod_of(job["spec"]["template"]), dry_run="All")
    assert sartor("train", "--on-cluster", "cooking", **settings).returncode == 2
