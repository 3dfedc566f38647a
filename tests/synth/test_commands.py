import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from harness import refused
from sartor.errors import BadInputError
from sartor.formats.glb_reader import read_glb
from sartor.formats.ply import Ply, write_ply
from sartor.layered_scan import LayeredScan
from sartor.synth.sets import subject_files
from sartor_cli.commands import app_for


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the command sets it, and this puts it back afterwards


def run(line):
    return CliRunner().invoke(app_for(line.split()), line.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def files(body, subject):
    return subject_files(body, subject, 2)


@pytest.fixture
def data(tmp_path, files):
    for name, content in files.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(content)
    (tmp_path / "results").mkdir()
    return tmp_path / "data"


def test_a_set_resumes_and_another_process_makes_the_same_subject(tmp_path, subject, files):
    (tmp_path / "set/subjects").mkdir(parents=True)
    (tmp_path / "set/set.json").write_text('{"seed": 0, "photos": 2, "clips": []}')
    for number in range(subject.seed):
        (tmp_path / f"set/subjects/{number:07d}.json").write_text("from an earlier run")
    assert run(f"synth -n {subject.seed + 1} --photos 2 -o set").stdout == f"set: {subject.seed + 1} subjects\n"
    assert [len(list(tmp_path.glob(f"set/{kind}/*"))) for kind in ("truth", "photos")] == [1, 2]
    for name, content in files.items():
        written = (tmp_path / "set" / name).read_bytes()
        if name.startswith("truth"):  # a morph that is all but zero keeps the last bits of a double's rounding
            for first, second in zip(read_glb(written).layers, read_glb(content).layers, strict=True):
                np.testing.assert_allclose(first.morph, second.morph, atol=1e-6)
                np.testing.assert_equal(vars(first) | {"morph": 0}, vars(second) | {"morph": 0})
        else:
            assert written == content, name
    with refused(BadInputError, "BAD_OUTPUT"):
        run("synth -n 1 -o set --photos 2 --seed 1")


def test_synth_refuses_before_it_writes(tmp_path, body):
    (tmp_path / "clips").mkdir()
    with refused(BadInputError, "BAD_MOTION"):
        run("synth -n 1 -o set --motion clips")
    (tmp_path / "clips/walk.bvh").write_text("HIERARCHY")
    with refused(BadInputError, "BAD_MOTION"):
        run("synth -n 1 -o set --motion clips")
    with refused(BadInputError, "BAD_OUTPUT"):
        run("synth -n 1 -o clips")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["clips", "walk.bvh"]


def test_the_truth_scores_perfectly_against_itself(data):
    for path in (*data.glob("truth/*"), *data.glob("scans/*")):
        shutil.copy(path, "results")
    report = json.loads(run("evaluate results data --json").stdout)
    for scores in report["outfits"]["mean"].values():
        assert scores["cd_cm"] < 0.01 and scores["nc"] < 1e-4 and scores["psnr_db"] > 60 and "lpips" not in scores
    assert [labelling["miou"] for labelling in report["scans"]["labellings"].values()] == [1] * 6


def test_meshes_in_a_folder_serve_as_truth_and_a_bad_result_does_not_stop_the_rest(data):
    (glb,), (ply,) = data.glob("truth/*"), data.glob("scans/*")
    outfit = read_glb(glb.read_bytes())
    (data / "truth/theirs").mkdir()
    for layer in outfit.layers:
        x, y, z = outfit.posed(layer).T
        mesh = Ply({"x": z + 1, "y": y, "z": -x}, layer.faces)
        (data / f"truth/theirs/{layer.category.label}.ply").write_bytes(write_ply(mesh))
    shutil.copy(glb, "results/theirs.glb")
    scan = LayeredScan.from_ply(ply.read_bytes())
    fewer = LayeredScan(scan.points[:9], scan.layers[:9], scan.body[:9])
    (data.parent / "results" / ply.name).write_bytes(fewer.to_ply())
    done = run("evaluate results data")
    assert done.exit_code == 2 and "9 points" in done.stderr
    rows = {words[0]: words[1:] for words in map(str.split, done.stdout.splitlines()) if words}
    assert rows["1"] == ["of", "2", "outfits"] and "psnr_db" not in rows
    assert np.array(rows["cd_cm"], float).max() < 0.01


def test_the_table_of_scans(data):
    (ply,) = data.glob("scans/*")
    scan = LayeredScan.from_ply(ply.read_bytes())
    (data.parent / "results" / ply.name).write_bytes(replace(scan, body=~scan.body, styles={}).to_ply())
    table = run("evaluate results data").stdout
    assert "no-body 0.0" in table and "strategy 3" in table and "strategy 4" not in table


def test_evaluate_refuses_folders_with_nothing_in_common(data):
    with refused(BadInputError, "NOTHING_TO_SCORE"):
        run("evaluate results data")
