"""How `train` and `sample` pass on their arguments. The models have tests of their own."""

from pathlib import Path
from unittest.mock import ANY, create_autospec

import pytest
from typer.testing import CliRunner

from sartor_cli.commands import app_for
from sartor_perception.training import parser as training


@pytest.mark.parametrize(
    ("options", "passed"),
    [("", {"seed": 0}), ("--steps 3 --batch-size 2 --seed 1", {"steps": 3, "batch_size": 2, "seed": 1})],
)
def test_training_gets_only_the_options_given(tmp_path, monkeypatch, options, passed):
    monkeypatch.setattr(
        training, "train_parser", create_autospec(training.train_parser, return_value=[b"early", b"last"])
    )
    command = ["train", "parser", "data", "--synthetic", "set", "-o", str(tmp_path / "w"), *options.split()]
    assert CliRunner().invoke(app_for(["train"]), command).exit_code == 0
    training.train_parser.assert_called_once_with(Path("data"), Path("set"), ANY, start=None, **passed)
    assert [(path.name, path.read_bytes()) for path in tmp_path.glob("w*")] == [("w", b"last")]


@pytest.mark.parametrize("command", ["sample -o person.jpg", "train parser data --synthetic set -o person.jpg/weights"])
def test_a_bad_output_is_refused_before_the_work(sartor, tmp_path, command):
    result = sartor(*command.split())
    assert result.returncode == 2
    assert "person.jpg" in result.stderr
    assert (tmp_path / "person.jpg").read_text() == "person"
