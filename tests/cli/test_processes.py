"""Commands and servers that share a SARTOR_HOME, and that are stopped at bad moments."""

import json
import signal

import pytest

from harness import blobs_in, eventually
from sartor.client import Client


def states(sartor, *arguments):
    lines = sartor("jobs", "list", "--json", *arguments).stdout.splitlines()
    return [json.loads(line)["metadata"]["state"].removeprefix("JOB_STATE_") for line in lines]


def start_held(sartor, journal, *arguments):
    process = sartor.start("reconstruct", "hold.jpg", "-o", "held.glb", *arguments)
    eventually(lambda: "reconstruction" in journal.entries)
    return process


def test_runs_that_start_together_on_a_new_home_each_do_their_own_jobs(sartor, tmp_path, journal):
    runs = [sartor.start("reconstruct", "person.jpg", "other.jpg", "-o", seed, "--seed", seed) for seed in range(3)]
    for seed, run in enumerate(runs):
        result = sartor.finish(run)
        assert result.returncode == 0, result.stderr
        assert f"seed={seed}" in (tmp_path / f"{seed}/other.glb").read_text()
    assert journal.entries.count("perception") == 6


def test_neither_a_run_nor_a_server_disturbs_a_run_under_way(sartor, tmp_path, journal):
    held = start_held(sartor, journal)
    sartor.serve()
    assert sartor("reconstruct", "person.jpg", "-o", "a.glb").returncode == 0
    assert states(sartor) == ["SUCCEEDED", "RUNNING"]
    journal.release()
    assert sartor.finish(held).returncode == 0
    assert journal.entries.count("reconstruction") == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_is_never_resumed(sartor, tmp_path, home, journal, number):
    held = start_held(sartor, journal)
    held.send_signal(number)
    result = sartor.finish(held)
    assert result.returncode == -number
    assert "Traceback" not in result.stderr
    assert bool(blobs_in(home)) == (number == signal.SIGKILL)

    journal.release()
    assert sartor("reconstruct", "person.jpg", "-o", "a.glb").returncode == 0
    assert states(sartor) == ["SUCCEEDED", "CANCELLED"]
    assert journal.entries.count("reconstruction") == 2
    assert blobs_in(home) == []
    assert not (tmp_path / "held.glb").exists()


def test_a_run_can_be_cancelled_from_another_terminal(sartor, journal):
    held = start_held(sartor, journal)
    job, *_ = sartor("jobs", "list").stdout.split()
    assert "cancelled" in sartor("jobs", "cancel", job).stdout
    result = sartor.finish(held)
    assert result.returncode == 1
    assert "hold.jpg: The job was cancelled." in result.stderr


def test_interrupting_a_client_cancels_its_job_on_the_server(sartor, journal):
    _, address = sartor.serve()
    start_held(sartor, journal, "--server", address).send_signal(signal.SIGINT)
    eventually(lambda: "stopped" in journal.entries)
    assert states(sartor, "--server", address) == ["CANCELLED"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_restarted_server_resumes_at_the_stage_it_was_in(sartor, tmp_path, journal, number):
    server, address = sartor.serve()
    held = start_held(sartor, journal, "--server", address)
    server.send_signal(number)
    assert "Traceback" not in sartor.finish(server).stderr
    assert states(sartor) == ["RUNNING"]  # an embedded run leaves a server's jobs alone

    journal.release()
    sartor.serve(listen=address)
    result = sartor.finish(held)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "held.glb").read_text().startswith("hold")
    stages = [entry for entry in journal.entries if entry != "stopped"]
    assert stages == ["perception", "templates", "reconstruction", "reconstruction"]


def test_a_job_outlives_a_killed_stage(sartor, journal):
    stage, stage_address = sartor.serve("reconstruction")
    _, address = sartor.serve("orchestrator", "perception", "templates", SARTOR_RECONSTRUCTION_ADDRESS=stage_address)
    held = start_held(sartor, journal, "--server", address)
    stage.kill()
    stage.wait()
    journal.release()
    sartor.serve("reconstruction", listen=stage_address)
    assert sartor.finish(held).returncode == 0


def test_a_stage_with_another_home_says_so(sartor, tmp_path):
    _, stage_address = sartor.serve("perception", SARTOR_HOME=str(tmp_path / "elsewhere"))
    _, address = sartor.serve("orchestrator", SARTOR_PERCEPTION_ADDRESS=stage_address)
    result = sartor("reconstruct", "person.jpg", "-o", "a.glb", "--server", address)
    assert result.returncode == 1
    assert "share one SARTOR_HOME" in result.stderr


def test_serve_refuses_what_it_cannot_do_safely(sartor):
    sartor.serve()
    for arguments, status, words in (
        (["--listen", "127.0.0.1:0"], 1, "Another `sartor serve`"),
        (["--listen", "0.0.0.0:0"], 2, "Refusing to listen"),
        (["tailor"], 2, "no service 'tailor'"),
    ):
        result = sartor("serve", *arguments)
        assert result.returncode == status
        assert words in result.stderr


def test_jobs_commands(sartor, tmp_path, home):
    address = sartor.serve_apart()
    with Client.connect(address) as client:
        failed = client.wait(client.submit(b"nobody").name).name

    def run(*arguments):
        return sartor(*arguments, SARTOR_SERVER=address)

    job = json.loads(run("reconstruct", "person.jpg", "-o", "a.glb", "--sheet", "--json").stdout)["job"]
    assert [line.split()[3] for line in run("jobs", "list").stdout.splitlines()] == ["succeeded", "failed"]
    assert len(run("jobs", "list", "--limit", 1).stdout.splitlines()) == 1
    assert json.loads(run("jobs", "get", failed, "--json").stdout)["error"]["details"][0]["reason"] == "NO_PERSON"
    assert run("jobs", "download", failed, "-o", "b.glb").returncode == 2
    assert run("jobs", "download", job, "-o", "b.glb").returncode == 0
    assert (tmp_path / "b.glb").read_bytes() == (tmp_path / "a.glb").read_bytes()
    assert (tmp_path / "b.sheet.png").exists()
    assert run("jobs", "delete", job).returncode == 0
    assert run("jobs", "get", job).returncode == 2
    assert blobs_in(home) == []
