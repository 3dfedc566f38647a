import shutil

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from safetensors.torch import load_file
from transformers import BertTokenizer, BlipConfig, BlipForConditionalGeneration, BlipImageProcessor, BlipProcessor
from typer.testing import CliRunner

from sartor.formats.glb import write_glb
from sartor.guidance.queries import Model
from sartor.sample import sample_photo
from sartor.settings import Settings
from sartor.synth.subjects import make_subject
from sartor_cli.commands import app_for
from sartor_guidance.scorer import Scorers
from sartor_guidance.training import trainer
from sartor_guidance.training.examples import Examples
from sartor_guidance.training.run import train_prior
from tiny_diffusion import random_query

WEIGHTS = "diffusion_pytorch_model.safetensors"


@pytest.fixture(scope="module")
def person(body, tmp_path_factory):
    path = tmp_path_factory.mktemp("set") / "truth" / "0.glb"
    path.parent.mkdir()
    path.write_bytes(write_glb(make_subject(body, 3).outfit))
    return path


@pytest.fixture(autouse=True)
def _fresh_accelerate():
    AcceleratorState._reset_state(reset_partial_state=True)


def examples_in(work):
    examples = Examples([folder for folder in work.glob("*_*/*") if "checkpoints" not in folder.name])
    return [examples[number] for number in range(len(examples))]


def test_the_command_trains_on_photos_and_leaves_out_a_bad_one(body, person, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    sample_photo(body).save(photos / "figure.png")
    (photos / "notes.jpg").write_text("not a picture")
    arguments = ["train", "cloth-diffusion", photos, "--synthetic", person.parents[1], "-o", tmp_path / "cloth"]
    result = CliRunner().invoke(
        app_for(["train"]), [*map(str, arguments), "--steps=2", "--batch-size=2"], catch_exceptions=False
    )

    assert "notes.jpg is left out" in result.stderr
    assert len(list(tmp_path.glob("cloth.work/outfits/*.glb"))) == 1
    examples = examples_in(tmp_path / "cloth.work")
    assert {prompt.split()[1] for *_, prompt in examples} == {"photo", "normal"}
    for image, condition, _ in examples:
        assert (image[condition.max(2) == 0] > 0.9).mean() > 0.99  # nothing but the garment
    (gradient,) = Scorers(Settings(compact_cloth_diffusion=tmp_path / "cloth"))([random_query(Model.COMPACT_CLOTH, 0)])
    assert np.abs(gradient).max() > 0


def test_a_resumed_run_equals_an_unbroken_one(person, tmp_path, monkeypatch):
    def run(name):
        train_prior(
            Model.COMPACT_HUMAN, [], [person], tmp_path / "work", tmp_path / name, Settings(), steps=4, batch_size=2
        )
        return load_file(tmp_path / name / WEIGHTS)

    monkeypatch.setattr(trainer, "SAVE_EVERY", 2)
    unbroken, loss, calls = run("unbroken"), trainer._loss, []
    shutil.rmtree(next(tmp_path.glob("work/*/checkpoints-*")))

    def failing_once(*arguments):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(trainer, "_loss", failing_once)
    with pytest.raises(KeyboardInterrupt):
        run("resumed")
    assert not (tmp_path / "resumed").exists()
    torch.testing.assert_close(run("resumed"), unbroken, atol=0, rtol=0)
    assert len(calls) == 6


def test_full_training_changes_the_controlnet_and_the_decoder_alone(person, full_priors, tmp_path):
    assert trainer.Recipe(200_000, 8, 1e-5, brief=False) == trainer.PAPER
    train_prior(
        Model.FULL_CLOTH, [], [person], tmp_path, tmp_path / "cloth", Settings(**full_priors), steps=2, batch_size=2
    )
    before, after = (
        load_file(f"{full_priors['stable_diffusion']}/unet/{WEIGHTS}"),
        load_file(tmp_path / "cloth/unet" / WEIGHTS),
    )
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"up_blocks", "conv_norm_out", "conv_out"}
    prior = Scorers(Settings(**full_priors | {"cloth_diffusion": str(tmp_path / "cloth")}))[Model.FULL_CLOTH].prior
    assert torch.equal(prior.unet.conv_out.weight, after["conv_out.weight"])
    assert prior.controlnet.controlnet_mid_block.weight.abs().max() > 0


def test_blip_captions_the_cloth_in_colour(person, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "photo", "of", "tweed"]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = sizes | {"vocab_size": len(words), "encoder_hidden_size": 8, "bos_token_id": 2, "sep_token_id": 3}
    blip = BlipForConditionalGeneration(BlipConfig(text_config=text, vision_config=sizes | {"image_size": 32}))
    blip.text_decoder.cls.predictions.bias.data[words.index("tweed")] = 100
    blip.save_pretrained(tmp_path / "blip")
    tokenizer = BertTokenizer({word: number for number, word in enumerate(words)})
    BlipProcessor(BlipImageProcessor(size={"height": 32, "width": 32}), tokenizer).save_pretrained(tmp_path / "blip")

    settings = Settings(blip=str(tmp_path / "blip"))
    train_prior(
        Model.COMPACT_CLOTH, [], [person], tmp_path / "work", tmp_path / "cloth", settings, steps=2, batch_size=2
    )
    for *_, prompt in examples_in(tmp_path / "work"):
        assert prompt.startswith("a photo of tweed") == ("normal map" not in prompt)
