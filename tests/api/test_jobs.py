"""A job's life, through the SDK."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import blobs_in, eventually, refused
from sartor.categories import Category
from sartor.client import Client
from sartor.errors import BadInputError, CancelledError, MissingModelError, NotFoundError, SartorError, UnavailableError
from sartor.options import Preset, ReconstructionOptions


def hold(client, journal, photo=b"hold", **arguments):
    job = client.submit(photo, **arguments)
    eventually(lambda: "reconstruction" in journal.entries)
    return job


def test_photo_and_options_reach_the_stages_and_only_the_outfit_stays(client, home):
    photo = os.urandom(9_000_000)  # more than one message holds
    options = ReconstructionOptions(Preset.PREVIEW, 1.83, (Category.TOP, Category.SHOES), person=2, seed=7)
    outfit = client.reconstruct(photo, options, sheet=True)

    assert client.download(outfit.name) == photo + repr(options).encode()
    assert client.download_sheet(outfit.name) == b"sheet"
    assert client.get_outfit(outfit.name) == outfit
    stored = outfit.name.replace("/", "/default/")
    assert blobs_in(home) == [f"{stored}.glb", f"{stored}.png"]

    client.delete_outfit(outfit.name)
    assert blobs_in(home) == []
    for call in (client.get_outfit, client.download, client.delete_outfit):
        with refused(NotFoundError, "OUTFIT_NOT_FOUND"):
            call(outfit.name)


def test_a_sheet_exists_only_if_asked_for(client):
    outfit = client.reconstruct(b"person")
    with refused(NotFoundError, "SHEET_NOT_FOUND"):
        client.download_sheet(outfit.name)


def test_progress_is_reported_while_a_job_runs_and_the_next_one_queues(client, journal):
    job = hold(client, journal)
    waiting = client.submit(b"person")
    eventually(lambda: client.get_job(job.name).metadata.progress_percent == 75)

    running = client.wait(job.name, timeout_s=0.1)
    assert (running.state, running.stage, running.done) == ("running", "reconstruction", False)
    assert client.get_job(waiting.name).state == "queued"
    with refused(BadInputError, "JOB_NOT_DONE"):
        running.result()

    journal.release()
    done = client.wait(job.name)
    assert (done.state, done.metadata.progress_percent) == ("succeeded", 100)
    assert list(done.stage_seconds) == ["perception", "templates", "reconstruction"]
    assert done.stage_seconds["reconstruction"] > 0.5
    assert done.metadata.HasField("end_time")
    assert client.wait(waiting.name).state == "succeeded"


@pytest.mark.parametrize(
    ("photo", "kind", "reason", "stages"),
    [
        (b"nobody", BadInputError, "NO_PERSON", ["perception"]),
        (b"nomodel", MissingModelError, "MODEL_MISSING", ["perception"]),
        (b"crash", SartorError, "INTERNAL", ["perception", "templates"]),
    ],
)
def test_a_failing_stage_ends_the_job_with_its_error(client, home, journal, caplog, photo, kind, reason, stages):
    job = client.wait(client.submit(photo).name)
    assert job.state == "failed"
    with refused(kind, reason) as caught:
        job.result()
    assert journal.entries == stages
    assert blobs_in(home) == []
    assert "internal detail" not in str(caught.value)
    assert ("internal detail" in caplog.text) == (photo == b"crash")


def test_cancelling_stops_the_compute_and_frees_the_queue(client, home, journal):
    job = hold(client, journal)
    queued = client.submit(b"person")
    client.cancel_job(queued.name)
    client.cancel_job(job.name)
    eventually(lambda: "stopped" in journal.entries, timeout_s=5)

    assert client.get_job(job.name).state == "cancelled"
    with refused(CancelledError, "CANCELLED"):
        client.get_job(job.name).result()
    assert blobs_in(home) == []
    client.reconstruct(b"person")
    assert journal.entries.count("perception") == 2


def test_cancelling_a_finished_job_changes_nothing(client):
    job = client.wait(client.submit(b"person").name)
    client.cancel_job(job.name)
    assert client.get_job(job.name) == job
    assert client.download(job.result().name).startswith(b"person")


def test_deleting_a_job_removes_all_it_made(client, home, journal):
    finished = client.wait(client.submit(b"person", sheet=True).name)
    running = client.submit(b"hold")
    eventually(lambda: journal.entries.count("reconstruction") == 2)
    client.delete_job(finished.name)
    client.delete_job(running.name)
    eventually(lambda: "stopped" in journal.entries)

    assert (list(client.list_jobs()), list(client.list_outfits()), blobs_in(home)) == ([], [], [])
    for call in (client.get_job, client.wait, client.cancel_job, client.delete_job):
        with refused(NotFoundError, "OPERATION_NOT_FOUND"):
            call(running.name)


def test_what_a_stage_writes_after_a_cancellation_is_swept(stand_in_settings, home, journal):
    with Client.embedded(stand_in_settings) as client:
        client.cancel_job(hold(client, journal, b"late").name)
        eventually(lambda: "stopped" in journal.entries)
        assert len(blobs_in(home)) == 1
    assert blobs_in(home) == []


def test_a_request_id_names_one_job(client, journal):
    options = ReconstructionOptions(only=(Category.TOP, Category.PANTS))
    with ThreadPoolExecutor() as pool:
        names = set(pool.map(lambda _: client.submit(b"person", options, request_id="a").name, range(6)))
    [name] = names
    client.wait(name)
    reordered = ReconstructionOptions(only=(Category.PANTS, Category.TOP))
    assert client.submit(b"person", reordered, request_id="a").state == "succeeded"
    assert journal.entries.count("perception") == 1

    for photo, other, sheet in ((b"other", options, False), (b"person", options, True), (b"person", {}, False)):
        with refused(BadInputError, "REQUEST_ID_REUSED"):
            client.submit(photo, other or ReconstructionOptions(), sheet=sheet, request_id="a")
    assert client.submit(b"person", options, request_id="b").name != name


def test_a_request_id_is_free_again_once_its_job_is_deleted(client, journal):
    client.delete_job(hold(client, journal, request_id="a").name)
    outfit = client.wait(client.submit(b"person", request_id="a").name).result()
    assert client.download(outfit.name).startswith(b"person")


def test_an_upload_over_the_limit_is_refused_and_not_kept(stand_in_settings, home):
    with Client.embedded(stand_in_settings.model_copy(update={"max_upload_bytes": 3_000_000})) as client:
        with refused(BadInputError, "FILE_TOO_LARGE"):
            client.submit(bytes(3_000_001))
        assert blobs_in(home) == []
        client.submit(bytes(3_000_000))


def test_a_stage_that_takes_too_long_fails_its_job(stand_in_settings, journal):
    with Client.embedded(stand_in_settings.model_copy(update={"stage_timeout_s": 1.5})) as client:
        with refused(SartorError, "DEADLINE_EXCEEDED"):
            client.reconstruct(b"hold")
        eventually(lambda: "stopped" in journal.entries)


def test_a_stage_that_is_not_running_is_waited_for_and_then_named(stand_in_settings, tmp_path):
    update = {"stage_patience_s": 1, "templates_address": f"unix:{tmp_path}/nothing"}
    with Client.embedded(stand_in_settings.model_copy(update=update), ["orchestrator", "perception"]) as client:
        start = time.monotonic()
        with refused(UnavailableError, "UNAVAILABLE") as caught:
            client.reconstruct(b"person")
        assert time.monotonic() - start > 1
    assert "templates service" in str(caught.value)


def test_an_embedded_client_leaves_its_outfits_but_no_work(stand_in_settings, home, journal):
    with Client.embedded(stand_in_settings) as client:
        outfit = client.reconstruct(b"person")
        unfinished = [client.submit(b"hold"), client.submit(b"person")]
        eventually(lambda: journal.entries.count("reconstruction") == 2)
    assert [blob.split("/")[0] for blob in blobs_in(home)] == ["outfits"]
    assert [path.name for path in (home / "jobs").iterdir()] == ["sartor.sqlite"]

    with Client.embedded(stand_in_settings) as client:
        assert [client.get_job(job.name).state for job in unfinished] == ["cancelled", "cancelled"]
        assert client.download(outfit.name).startswith(b"person")


def test_a_process_has_one_embedded_client_at_a_time(client, stand_in_settings):
    with refused(UnavailableError, "ALREADY_RUNNING"), Client.embedded(stand_in_settings):
        pass
    client.reconstruct(b"person")
