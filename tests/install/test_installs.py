"""Installs what is committed as users do, each in a new environment outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gltf_checks import validation_errors

ROOT = Path(__file__).parents[2]
UNREACHABLE = "http://127.0.0.1:9"
OFFLINE = dict.fromkeys(("HF_ENDPOINT", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY"), UNREACHABLE)


def run(folder, *command, check=True, **environment):
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done


def installed(folder, requirement):
    run(folder, sys.executable, "-m", "venv", "venv")
    pip = folder / "venv/bin/pip"
    run(folder, pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    return folder / "venv/bin/sartor", {
        x["name"].lower() for x in json.loads(run(folder, pip, "list", "--format=json").stdout)
    }


@pytest.fixture
def photo(tmp_path):
    if data := os.environ.get("SARTOR_TEST_DATA"):
        return min(Path(data, "street/dev/photos").resolve().iterdir())
    run(tmp_path, sys.executable, "-m", "sartor_cli", "sample", "-o", "figure.png")
    return tmp_path / "figure.png"


def test_from_a_wheel_with_no_network_after_the_pull(tmp_path, photo):
    run(tmp_path, "git", "clone", ROOT, "source")
    run(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", "./source")
    sartor, packages = installed(tmp_path, *tmp_path.glob("*.whl"))
    assert not packages & {"smplx", "nvdiffrast", "plyfile", "pillow_heif", "pi_heif"}
    assert "dinov2" in run(tmp_path, sartor, "models", "pull", SARTOR_CACHE=str(tmp_path / "cache")).stderr
    run(tmp_path, sartor, "reconstruct", photo, "-o", "a.glb", SARTOR_CACHE=str(tmp_path / "cache"), **OFFLINE)
    assert validation_errors(tmp_path / "a.glb") == []


def test_from_a_git_url(tmp_path, photo):
    run(tmp_path, installed(tmp_path, f"git+{ROOT.as_uri()}")[0], "reconstruct", photo, "-o", "a.glb")
    assert validation_errors(tmp_path / "a.glb") == []


def test_the_client_alone_calls_a_server_without_torch(tmp_path, sartor):
    client, packages = installed(tmp_path, f"git+{ROOT.as_uri()}#subdirectory=deploy/client")
    assert not packages & {"torch", "numpy"}
    (tmp_path / "a.jpg").write_bytes(b"a photo")
    run(tmp_path, client, "reconstruct", "a.jpg", "-o", "a.glb", "--server", sartor.serve()[1])
    assert (tmp_path / "a.glb").stat().st_size
    for command in (["reconstruct", "a.jpg", "-o", "b.glb"], ["sample", "-o", "b.png"]):
        refusal = run(tmp_path, client, *command, check=False)
        assert refusal.returncode == 1 and "server" in refusal.stderr and "Traceback" not in refusal.stderr
