"""Jobs are never lost. A `slow` input takes each stand-in stage a second."""

import json
import signal
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import closing
from datetime import timedelta
from itertools import islice

import pytest

from backends import TOOLS
from harness import eventually
from sartor.rpc.patience import patiently

ORCHESTRATORS = ("orchestrator-1", "orchestrator-2")


def submit(client, number):
    return patiently(lambda: client.submit(b"slow %d " % number, request_id=str(number)).name, 60)


def assert_each_ended_once(client, deployment, names):
    for number, name in enumerate(names):
        outfit = patiently(lambda name=name: client.wait(name, timeout_s=180), 60).result()
        assert client.download(outfit.name).startswith(b"slow %d " % number)
    assert sorted(job.name for job in client.list_jobs()) == sorted(names)
    assert len(list(client.list_outfits())) == len(names)
    with closing(client.watch_jobs()) as stream:
        assert sorted(job.name for job, _ in islice(stream, len(names))) == sorted(names)
    eventually(lambda: [key.split("/")[0] for key in deployment.stored()] == ["outfits"] * len(names))


def owner_of(deployment, job):
    def has_started(name):
        lines = map(json.loads, deployment.log(name).read_text().splitlines())
        return any(x.get("job") == job.name.replace("operations", "default") for x in lines)

    return eventually(lambda: next(filter(has_started, ORCHESTRATORS), None))


@pytest.mark.parametrize("each", [1, 6], ids=["short", "fifty"])
def test_everything_is_killed_in_turn(deployment, client, postgres, minio, each):
    processes = list(deployment.addresses) if each > 1 else ["orchestrator-1", "perception", "reconstruction-1"]
    names = [submit(client, number) for number in range(2)]
    for victim in (*processes, postgres, minio):
        names += [submit(client, len(names) + k) for k in range(each)]
        time.sleep(1.2)
        assert not all(client.get_job(name).done for name in names)
        deployment.stop(victim) if victim in processes else victim.kill()
        time.sleep(each / 2)
        deployment.start(victim) if victim in processes else victim.start()
    assert len(names) == (50 if each > 1 else 7)
    assert_each_ended_once(client, deployment, names)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["short-killed", "frozen"])
def test_a_dead_replicas_job_is_taken_over_at_the_stage_it_was_in(deployment, client, journal, number):
    job = client.submit(b"hold")
    eventually(lambda: "reconstruction" in journal.entries)
    deployment.send(owner := owner_of(deployment, job), number)
    begun = time.monotonic()
    eventually(lambda: journal.entries.count("reconstruction") == 2)
    print(f"Taken over in {(took := time.monotonic() - begun):.1f} s")
    journal.release()
    [other] = set(ORCHESTRATORS) - {owner}
    with type(client).connect(deployment.addresses[other]) as direct:
        outfit = direct.wait(job.name).result()
        deployment.send(owner, signal.SIGCONT)
        time.sleep(3 * (number == signal.SIGSTOP))  # its late result must change nothing
        assert (direct.get_outfit(outfit.name), direct.download(outfit.name)[:4]) == (outfit, b"hold")
    assert took <= 15
    assert [x for x in journal.entries if x != "stopped"] == ["perception", "templates", *["reconstruction"] * 2]


def test_a_rolling_upgrade_strands_nothing_and_repeats_no_stage(deployment, client, journal):
    names = []
    for process in deployment.addresses:
        names += [submit(client, len(names) + k) for k in range(3)]
        time.sleep(1)
        deployment.stop(process, number=signal.SIGTERM)
        deployment.start(process)
    assert_each_ended_once(client, deployment, names)
    assert sorted(journal.entries) == sorted(["perception", "templates", "reconstruction"] * len(names))


def test_a_restored_backup_has_its_outfits_and_finishes_its_jobs(deployment, client, postgres, minio, journal):
    done, running, queued = client.reconstruct(b"person"), client.submit(b"hold"), client.submit(b"hold")
    eventually(lambda: journal.entries.count("reconstruction") == 3)
    dump = subprocess.run(
        [TOOLS / "pg_dump", "-Fc", postgres.url(deployment.name)], capture_output=True, check=True
    ).stdout
    copy = {key: deployment.blobs.read(key) for key in deployment.stored()}
    deployment.close()
    postgres.execute("postgres", f"drop database {deployment.name} with (force)")
    deployment.blobs.delete(*copy)

    postgres.execute("postgres", f"create database {deployment.name}")
    subprocess.run([TOOLS / "pg_restore", "-d", postgres.url(deployment.name)], input=dump, check=True)
    for key, data in copy.items():
        deployment.blobs.write(key, data)
    journal.release()
    deployment.start(*deployment.addresses)
    assert patiently(lambda: client.download(done.name), 30).startswith(b"person")
    assert [client.wait(job.name, timeout_s=60).state for job in (running, queued)] == ["succeeded"] * 2


def test_a_signed_url_works_until_it_expires(client):
    outfit = client.reconstruct(b"person", sheet=True)
    glb, brief = (
        client.signed_url(outfit.name),
        client.signed_url(outfit.name, sheet=True, lifetime=timedelta(seconds=2)),
    )
    assert [urllib.request.urlopen(url).read()[:5] for url in (glb, brief)] == [b"perso", b"sheet"]
    time.sleep(3)
    for url in (brief, glb.partition("?")[0], glb.replace(".glb", ".png")):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.urlopen(url)


def test_deleting_in_mid_job_leaves_no_blob_and_no_row(deployment, client, postgres, journal):
    finished, late = client.wait(client.submit(b"person", sheet=True).name), client.submit(b"late")
    eventually(lambda: journal.entries.count("reconstruction") == 2)
    for job in (finished, late):
        client.delete_job(job.name)
    eventually(lambda: "stopped" in journal.entries, timeout_s=2.5)
    assert len(deployment.stored()) == 1  # what the stage wrote afterwards
    eventually(lambda: time.sleep(1) or deployment.stored() == [], timeout_s=60)
    dump = subprocess.run(
        [TOOLS / "pg_dump", postgres.url(deployment.name)], capture_output=True, check=True, text=True
    )
    assert "sartor_outfits" in dump.stdout
    assert not any(job.name.split("/")[1] in dump.stdout for job in (finished, late))
