import json
import os
from pathlib import Path

import pytest

from harness import blobs_in, refused
from sartor.categories import Category
from sartor.errors import BadInputError, SartorError
from sartor.options import Preset, ReconstructionOptions
from sartor.v1.types_pb2 import Outfit, Person
from sartor_cli.outputs import plan_targets, write_whole
from sartor_cli.terminal import describe


def test_one_photo_with_every_option(sartor, tmp_path, home):
    options = "--preset preview --height 182 --only pants --only top --person 1 --seed 5 --sheet"
    result = sartor("reconstruct", "person.jpg", "-o", "new/a.glb", *options.split())

    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("new/a.glb and new/a.sheet.png: body, top (t-shirt); 1.70 m")
    asked = ReconstructionOptions(Preset.PREVIEW, 1.82, (Category.TOP, Category.PANTS), 1, 5)
    written = {path.name: path.read_text() for path in (tmp_path / "new").iterdir()}
    assert written == {"a.glb": f"person{asked!r}", "a.sheet.png": "sheet"}
    assert blobs_in(home) == []


def test_a_bad_input_does_not_stop_a_batch(sartor, tmp_path):
    result = sartor("reconstruct", "nobody.jpg", "person.jpg", "gone.jpg", "other.jpg", "-o", "out", "--json")

    assert result.returncode == 2
    records = {record["input"]: record for record in map(json.loads, result.stdout.splitlines())}
    assert records["nobody.jpg"]["error"]["reason"] == "NO_PERSON"
    assert records["gone.jpg"]["error"]["reason"] == "UNREADABLE_FILE"
    assert records["other.jpg"]["output"] == "out/other.glb"
    assert [layer["category"] for layer in records["person.jpg"]["outfit"]["layers"]] == [
        "CATEGORY_BODY",
        "CATEGORY_TOP",
    ]
    assert "sartor: nobody.jpg: nobody was found" in result.stderr
    assert {path.name: path.read_text()[:5] for path in (tmp_path / "out").iterdir()} == {
        "person.glb": "perso",
        "other.glb": "other",
    }


def test_odd_names_stay_text_and_one_stem_gives_two_files(sartor, tmp_path):
    names = ["Zoë's coat [red].JPG", "Zoë's coat [red].png", "a\x1b[2J\nb.jpeg", os.fsdecode(b"caf\xe9")]
    for name in names:
        (tmp_path / name).write_bytes((tmp_path / "person.jpg").read_bytes())
    result = sartor("reconstruct", *names, "gone\x1b[2J.jpg", "-o", "out")

    stems = ["Zoë's coat [red]", "Zoë's coat [red]-2", "a\x1b[2J\nb", names[-1]]
    assert {path.stem for path in (tmp_path / "out").iterdir()} == set(stems)
    assert len(result.stdout.splitlines()) == 4 and "\x1b" not in result.stdout + result.stderr


def test_other_people_are_listed():
    people = [Person(left=400, top=9, right=600, bottom=800, chosen=True), Person(left=5, top=6, right=70, bottom=80)]
    assert describe(Outfit(people=people)).endswith(" MB; also --person 1, at x 5 to 70, y 6 to 80")


def test_our_failure_outranks_a_bad_input_and_spares_an_older_output(sartor, tmp_path):
    (tmp_path / "crash.glb").write_text("older")
    result = sartor("reconstruct", "crash.jpg", "nobody.jpg", "person.jpg", "-o", ".")
    assert result.returncode == 1
    assert (tmp_path / "crash.glb").read_text() == "older"
    assert (tmp_path / "person.glb").exists()


def test_a_missing_model_stops_a_batch(sartor, tmp_path, journal):
    result = sartor("reconstruct", "nomodel.jpg", "person.jpg", "-o", "out")
    assert (result.returncode, result.stderr) == (1, "sartor: nomodel.jpg: pull the models\n")
    assert journal.entries == ["perception"]
    assert not (tmp_path / "out").exists()


def test_a_server_that_is_not_there_is_named(sartor, tmp_path):
    result = sartor("reconstruct", "person.jpg", "-o", "a.glb", "--server", f"unix:{tmp_path}/nothing")
    assert result.returncode == 1
    assert f"Cannot reach the Sartor server at unix:{tmp_path}/nothing" in result.stderr


@pytest.mark.parametrize("option", ["--height=1.8", "--height=nan", "--only=hat", "--output=person.jpg"])
def test_a_bad_call_exits_with_2(sartor, journal, option):
    result = sartor("reconstruct", "person.jpg", "-o", "a.glb", option)
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
    assert journal.entries == []


def test_a_bad_setting_is_named(sartor):
    result = sartor("reconstruct", "person.jpg", "-o", "a.glb", SARTOR_CONCURRENT_JOBS="0")
    assert result.returncode == 2
    assert result.stderr.startswith("sartor: SARTOR_CONCURRENT_JOBS: ")


@pytest.mark.parametrize(
    ("stems", "output", "glbs"),
    [
        (["a"], "x.glb", ["x.glb"]),
        (["a"], "new/", ["new/a.glb"]),
        (["a"], ".", ["a.glb"]),
        (["a.1", "a.2"], "new", ["new/a.1.glb", "new/a.2.glb"]),
        (["a", "A", "a-2", "a"], "new", ["new/a.glb", "new/A-3.glb", "new/a-2.glb", "new/a-4.glb"]),
        (["\u00e9", "e\u0301"], "new", ["new/\u00e9.glb", "new/e\u0301-2.glb"]),
    ],
)
def test_where_outputs_go(tmp_path, monkeypatch, stems, output, glbs):
    monkeypatch.chdir(tmp_path)
    assert [str(target.file) for target in plan_targets(stems, output, sheet=True)] == glbs


@pytest.mark.parametrize(
    ("stems", "output"),
    [
        (["a", "b"], "other.jpg"),
        (["a"], "link.glb"),
        (["a"], "hard.glb"),
        (["a"], "input.glb"),  # its sheet is an input
        (["a"], "pipe"),
    ],
)
def test_unsafe_outputs_are_refused(tmp_path, monkeypatch, stems, output):
    monkeypatch.chdir(tmp_path)
    Path("link.glb").symlink_to("person.jpg")
    Path("hard.glb").hardlink_to("person.jpg")
    Path("input.sheet.png").touch()
    os.mkfifo("pipe")
    with refused(BadInputError, "BAD_OUTPUT"):
        plan_targets(stems, output, sheet=True, inputs=[Path("person.jpg"), Path("input.sheet.png")])


def test_files_are_written_together_or_not_at_all(tmp_path):
    before = set(tmp_path.iterdir())
    with refused(SartorError, "CANNOT_WRITE"):
        write_whole({tmp_path / "a.glb": b"glb", tmp_path / "person.jpg" / "a.png": b"png"})
    assert set(tmp_path.iterdir()) == before


def test_the_geometry_reaches_the_stage(sartor, tmp_path):
    assert sartor("reconstruct", "person.jpg", "-o", "a.glb", "--geometry", "dmtet").returncode == 0
    assert "DMTET" in (tmp_path / "a.glb").read_text()


def test_the_paper_preset_is_refused_at_submission_without_its_models(sartor, journal):
    paper = "reconstruct", "person.jpg", "-o", "a.glb", "--preset", "paper"
    result = sartor(*paper)
    assert (result.returncode, journal.entries) == (1, [])
    assert "SARTOR_CLOTH_DIFFUSION" in result.stderr
    assert sartor(*paper, "--geometry", "template", SARTOR_CLOTH_DIFFUSION="mine").returncode == 2
    assert sartor(*paper, SARTOR_CLOTH_DIFFUSION="mine").returncode == 0
