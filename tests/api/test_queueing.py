"""Priorities, quotas, deadlines, replicas of a stage, and the stream of ended jobs."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import closing
from datetime import timedelta
from itertools import islice

import pytest

from harness import blobs_in, eventually, refused
from sartor.client import Client
from sartor.errors import BadInputError, ExhaustedError, MisconfiguredError, SartorError


def held(client, journal, count=1):
    job = client.submit(b"hold")
    eventually(lambda: journal.entries.count("reconstruction") == count)
    return job


def test_the_highest_priority_runs_first_and_then_the_oldest(client, journal):
    held(client, journal)
    low, usual = (client.submit(b"person", priority=x) for x in (-9, 0))
    time.sleep(1)  # DBOS may keep whole seconds
    later, high = (client.submit(b"person", priority=x) for x in (0, 9))
    journal.release()
    client.wait(low.name)

    stored = [outfit.name.split("/")[1] for outfit in client.list_outfits()]
    assert stored[:4] == [job.name.split("/")[1] for job in (low, later, usual, high)]
    with refused(BadInputError, "INVALID_OPTION"):
        client.submit(b"person", priority=10)


@pytest.mark.parametrize(("limit", "reason"), [("tenant_max", "QUOTA_EXCEEDED"), ("max", "QUEUE_FULL")])
def test_a_full_queue_says_when_to_try_again(stand_in_settings, journal, limit, reason):
    with Client.embedded(stand_in_settings.model_copy(update={f"{limit}_unfinished_jobs": 2})) as client:
        held(client, journal)
        queued = client.submit(b"person", request_id="a")
        with refused(ExhaustedError, reason) as caught:
            client.submit(b"person")
        assert caught.value.retry_after_s == 10
        assert client.submit(b"person", request_id="a").name == queued.name
        client.cancel_job(queued.name)
        client.submit(b"person")


def test_a_job_fails_at_its_deadline_whether_running_or_queued(client, journal, home):
    running, queued = (client.submit(b"hold", timeout=timedelta(seconds=x)) for x in (2.5, 0.3))
    assert client.wait(queued.name).state == "failed"
    assert not client.get_job(running.name).done
    for job in (queued, running):
        with refused(SartorError, "DEADLINE_EXCEEDED"):
            client.wait(job.name).result()
    eventually(lambda: "stopped" in journal.entries)
    assert (journal.entries.count("perception"), blobs_in(home)) == (1, [])


def test_cancelling_stops_the_compute_within_two_seconds(client, journal):
    client.cancel_job(held(client, journal).name)
    eventually(lambda: "stopped" in journal.entries, timeout_s=2)


def test_ended_jobs_are_streamed_once_each_from_any_token(client, journal):
    done, failed = (client.wait(client.submit(x).name) for x in (b"person", b"nobody"))
    with closing(client.watch_jobs()) as stream:
        first = list(islice(stream, 2))
        client.cancel_job((cancelled := held(client, journal, 2)).name)
        third = next(stream)

    assert {job.name: job for job, _ in first} == {done.name: done, failed.name: failed}
    assert (third[0].name, third[0].state) == (cancelled.name, "cancelled")
    with closing(client.watch_jobs(first[0][1])) as stream:
        assert list(islice(stream, 2)) == [first[1], third]
    with refused(BadInputError, "INVALID_RESUME_TOKEN"):
        next(client.watch_jobs("0-'; --"))


def test_a_folder_has_no_urls(client):
    with refused(MisconfiguredError, "CANNOT_SIGN"):
        client.signed_url(client.reconstruct(b"person").name)


def test_work_goes_past_a_busy_replica_and_sigterm_lets_it_finish(sartor, stand_in_settings, journal):
    replicas = [sartor.serve("reconstruction", SARTOR_DRAIN_S="30") for _ in range(2)]
    update = {"reconstruction_address": f"ipv4:{','.join(x for _, x in replicas)}", "concurrent_jobs": 2}
    with Client.embedded(
        stand_in_settings.model_copy(update=update), ["orchestrator", "perception", "templates"]
    ) as client:
        slow = held(client, journal)
        for _ in range(3):
            client.reconstruct(b"person")
        for process, _ in replicas:
            process.send_signal(signal.SIGTERM)
        eventually(lambda: any(process.poll() for process, _ in replicas))
        assert not all(process.poll() for process, _ in replicas)
        journal.release()
        assert client.wait(slow.name).state == "succeeded"
    assert journal.entries.count("reconstruction") == 4


def test_an_input_that_keeps_killing_its_worker_is_given_up(sartor, stand_in_settings):
    replicas = [sartor.serve("templates") for _ in range(4)]
    settings = stand_in_settings.model_copy(update={"templates_address": f"ipv4:{','.join(x for _, x in replicas)}"})
    with Client.embedded(settings, ["orchestrator", "perception", "reconstruction"]) as client:
        with refused(SartorError, "WORKER_KEEPS_DYING"):
            client.reconstruct(b"poison")
        client.reconstruct(b"person")
    assert sum(process.poll() is None for process, _ in replicas) == 1


def test_a_newer_database_is_left_alone(stand_in_settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sartor_orchestrator.database.FORMAT_VERSION", 2)
        with Client.embedded(stand_in_settings):
            pass
    with refused(MisconfiguredError, "NEWER_FORMAT"), Client.embedded(stand_in_settings):
        pass


@pytest.fixture
def small_disk(home):
    home.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", home]).returncode:
        pytest.skip("a small file system cannot be mounted")
    yield home
    subprocess.run(["umount", "--lazy", home], check=True)


@pytest.mark.parametrize("spare", [200_000, 0])
def test_a_full_disk_fails_the_job_clearly_and_damages_nothing(small_disk, client, journal, spare):
    kept, filler = client.reconstruct(b"person"), small_disk / "filler"
    job = client.submit(b"hold" + bytes(1_000_000))
    eventually(lambda: journal.entries.count("reconstruction") == 2)
    with filler.open("wb", buffering=0) as file:
        file.write(bytes(shutil.disk_usage(small_disk).free - spare))
    with refused(ExhaustedError, "STORAGE_FULL"):
        client.submit(bytes(5_000_000))
    journal.release()
    with refused(ExhaustedError, "STORAGE_FULL"):
        client.wait(job.name, timeout_s=30).result()

    assert len(blobs_in(small_disk)) == 1
    filler.unlink()
    assert client.download(kept.name).startswith(b"person")
    client.reconstruct(b"person")
