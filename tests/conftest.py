"""Turns the shape annotations into checks, and gives the fixtures that tests of services share."""

import os
import re
from contextlib import closing
from pathlib import Path

import jaxtyping
import pytest
import torch

ROOT = Path(__file__).parents[1]

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported


def _checkable_modules():
    for root in (ROOT / "shared", ROOT / "services", ROOT / "cli"):
        for path in root.rglob("[!_]*.py"):
            # A wrapped function cannot be compiled, and generated code has no annotations.
            if not re.search(r"^@(kernel|inlined|triton)", path.read_text(), re.M) and "_pb2" not in path.name:
                yield ".".join(path.relative_to(root).with_suffix("").parts)


# Before any of our modules is imported, so this file imports them only inside fixtures.
jaxtyping.install_import_hook(
    list(_checkable_modules()), "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))"
)


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """No test reads the developer's settings or touches their jobs. The model cache is shared: it is slow to fill."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("SARTOR_") and name not in ("SARTOR_CACHE", "SARTOR_TEST_DATA"):
                patch.delenv(name)
        patch.setenv("SARTOR_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def journal(home):
    from stand_ins import Journal

    return Journal(home)


@pytest.fixture
def stand_in_settings(home, monkeypatch):
    """Settings for services in this process, with the stand-in stages in place of the real ones."""
    from sartor.settings import Settings
    from stand_ins import PLUGINS

    monkeypatch.syspath_prepend(PLUGINS)
    return Settings(home=home, drain_s=0)


@pytest.fixture
def sartor(tmp_path, home):
    """The command, with the stand-in stages."""
    from harness import Command
    from stand_ins import PLUGINS

    with closing(Command(tmp_path, home, 60, PYTHONPATH=f"{PLUGINS}{os.pathsep}{PLUGINS.parent}")) as command:
        yield command


@pytest.fixture(scope="session")
def body(_own_settings):
    from sartor.body.loading import load_body
    from sartor.settings import Settings

    return load_body(Settings().cache)


@pytest.fixture(scope="session")
def full_priors(tmp_path_factory):
    """The settings of tiny random ones."""
    from tiny_diffusion import write_full_priors

    return write_full_priors(tmp_path_factory.mktemp("priors"))


@pytest.fixture(scope="session")
def postgres():
    from backends import Postgres

    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def minio():
    from backends import Minio

    with closing(Minio()) as server:
        yield server
