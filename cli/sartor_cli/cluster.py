"""`sartor train ... --on-cluster`."""

import os
from typing import Any

from sartor.errors import BadInputError, MissingModelError, SartorError
from sartor.settings import Settings
from sartor_cli import train

USER = 10001  # the image's
RETRIES = 6  # a trainer goes on from its checkpoint


def submit_training(arguments: list[str]) -> None:
    """To the cluster and namespace of kubectl's current context. Paths are within the training volume."""
    models = [command.name or getattr(command.callback, "__name__", "") for command in train.app.registered_commands]
    if not arguments or arguments[0] not in models:
        raise BadInputError("INVALID_OPTION", f"Name the model to train first: one of {', '.join(models)}.")
    settings = Settings()
    if not settings.train_image:
        raise BadInputError(
            "INVALID_SETTINGS", "--on-cluster needs SARTOR_TRAIN_IMAGE: an image built from deploy/Dockerfile."
        )
    try:
        from kubernetes import client, config
        from urllib3.exceptions import HTTPError
    except ImportError as error:
        raise MissingModelError(
            "EXTRA_MISSING", f"--on-cluster needs `pip install 'sartor[cluster]'` ({error})"
        ) from error
    try:
        config.load_kube_config(os.environ.get("KUBECONFIG"))
        namespace = config.list_kube_config_contexts(os.environ.get("KUBECONFIG"))[1]["context"].get(
            "namespace", "default"
        )
        job = client.BatchV1Api().create_namespaced_job(namespace, _job(arguments, settings), field_validation="Strict")
    except (config.ConfigException, client.ApiException, HTTPError) as error:
        raise SartorError(
            "CLUSTER_REFUSED", f"Cannot submit the Job: {getattr(error, 'body', None) or error}"
        ) from error
    print(f"Submitted. Follow it with: kubectl logs -f -n {namespace} job/{job.metadata.name}")


def _job(arguments: list[str], settings: Settings) -> dict[str, Any]:
    gpus = {"nvidia.com/gpu": str(settings.train_gpus)} if settings.train_gpus else {}
    variables = {"SARTOR_CACHE": "/data/.cache", "SARTOR_DEVICE": "cuda" if gpus else "cpu"}
    container = {
        "name": "train",
        "image": settings.train_image,
        "command": ["sartor", "train"],
        "args": [argument.replace("$", "$$") for argument in arguments],  # Kubernetes would expand $(NAME)
        "workingDir": "/data",
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": {"requests": {"cpu": "4", "memory": "16Gi"}, "limits": {"memory": "16Gi", **gpus}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "tmp", "mountPath": "/tmp"}],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "tolerations": [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in gpus],
        "containers": [container],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": settings.train_claim}},
            {"name": "tmp", "emptyDir": {}},
        ],
    }
    labels = {"app.kubernetes.io/name": "sartor", "app.kubernetes.io/component": "training"}
    return {
        "metadata": {"generateName": f"sartor-train-{arguments[0]}-", "labels": labels},
        "spec": {"backoffLimit": RETRIES, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }
