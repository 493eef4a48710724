import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file

from neuro2text.cli import main
from neuro2text.corpus.store import write_corpus
from neuro2text.errors import InputError
from neuro2text.io.config import load_config
from neuro2text.text.error_rates import word_errors
from neuro2text.training.config import TrainConfig
from neuro2text.training.examples import Examples
from neuro2text.training.train import overfit, train

SMALL = ["model.encoder.width=32", "model.encoder.layers=2", "batch_size=10", "device=cpu", "validations=2"]
PLAIN = [f"augment.{name}=0" for name in TrainConfig().augment.model_dump()] + ["model.encoder.dropout=0"]


def config(*settings):
    return load_config(TrainConfig, None, [*SMALL, *settings])


def assert_same_weights(first, second, tolerance=0):
    weights = [load_file(folder / "model.safetensors") for folder in (first, second)]
    torch.testing.assert_close(*weights, atol=tolerance, rtol=0)


def test_the_defaults_read_unseen_trials_whatever_the_channels_scales(planted, tmp_path):
    model = train(planted, tmp_path / "model", TrainConfig(steps=100))
    assert Examples.of(planted.select("test"), "phonemes").error_rate(model) < 5
    with (tmp_path / "model/curves.csv").open() as file:
        errors = [float(row["val_error"]) for row in csv.DictReader(file) if row["val_error"]]
    assert len(errors) == 8
    assert Examples.of(planted.select("val"), "phonemes").error_rate(model) == pytest.approx(min(errors), abs=1e-4)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(("kind", "units"), [("ctc", "characters"), ("attention", "words")])
def test_direct_heads_write_unseen_sentences(planted, tmp_path, kind, units):
    head = f"model.head={{kind: {kind}, units: {units}}}"
    model, test = train(planted, tmp_path / "model", config(head, "steps=250")), planted.select("test")
    unlabelled = [replace(trial, text=None, phonemes=None) for trial in test]
    assert word_errors(test.column("text"), model.transcribe(unlabelled)).rate < 25


def test_test_trials_do_not_affect_the_weights(planted, tmp_path):
    train(planted, tmp_path / "with", config("steps=5"))
    train(planted.take(range(120)), tmp_path / "without", config("steps=5"))
    assert_same_weights(tmp_path / "with", tmp_path / "without")


def test_a_killed_run_resumes_to_the_same_weights(planted, tmp_path, caplog):
    settings = [word for setting in [*SMALL, "steps=120"] for word in ("--set", setting)]
    command = ["train", str(planted.path), *settings, "--out"]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    often = [str(tmp_path / "killed"), "--set", "checkpoint_seconds=0"]
    with subprocess.Popen([sys.executable, "-m", "neuro2text", *command, *often], env=os.environ | threads) as run:
        while run.poll() is None and not list(tmp_path.glob("killed.unfinished/[!.]*.pt")):
            time.sleep(0.02)
        time.sleep(0.2)
        run.kill()
    assert not (tmp_path / "killed").exists()
    assert main([*command, str(tmp_path / "killed")]) == main([*command, str(tmp_path / "whole")]) == 0
    assert "Resuming from step" in caplog.text
    assert_same_weights(tmp_path / "killed", tmp_path / "whole")
    assert not (tmp_path / "killed.unfinished").exists()


def test_a_checkpoint_that_names_code_does_not_run_it(planted, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("neuro2text.training.train._save", stop)
        train(planted, tmp_path / "model", config("steps=2"))
    [checkpoint] = (tmp_path / "model.unfinished").glob("*.pt")
    stored = torch.load(checkpoint)
    (tmp_path / "planted_code.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    monkeypatch.syspath_prepend(tmp_path)
    stored["config"]["model"]["encoder"] = {"kind": "plugin", "path": "planted_code:Encoder"}
    for content, cause in ((stored, "names the code planted_code:Encoder"), ({"version": Payload()}, "a checkpoint")):
        torch.save(content, checkpoint)
        with pytest.raises(InputError, match=cause):
            train(planted, tmp_path / "model", config("steps=2"))
        assert not (tmp_path / "ran").exists()


def test_a_time_limit_becomes_a_step_count_that_repeats_the_run(planted, tmp_path):
    train(planted, tmp_path / "timed", config("max_minutes=0.02", "steps=100000"))
    stored = yaml.safe_load((tmp_path / "timed/training.yaml").read_text())
    assert stored["max_minutes"] is None
    assert stored["steps"] == json.loads((tmp_path / "timed/training.json").read_text())["steps"] < 100000
    train(planted, tmp_path / "again", load_config(TrainConfig, tmp_path / "timed/training.yaml"))
    assert_same_weights(tmp_path / "timed", tmp_path / "again")


def test_two_processes_learn_what_one_does(planted, tmp_path):
    for devices in (1, 2):
        train(planted, tmp_path / str(devices), config(*PLAIN, "steps=20", "validations=1", f"devices={devices}"))
    assert_same_weights(tmp_path / "1", tmp_path / "2", tolerance=2e-4)


def test_trials_too_short_for_their_labels_are_named_and_left_out(planted, planted_trials, tmp_path, caplog):
    trials = [replace(planted_trials[0], id="cut", features=planted_trials[0].features[:2]), *planted_trials[1:]]
    train(write_corpus(trials, tmp_path / "corpus", planted.info), tmp_path / "model", config("steps=12"))
    assert "1 of 100 training trials have more labels than output frames and are left out: cut" in caplog.text
    with pytest.raises(InputError, match=r"lower model\.patch\.stride"):
        train(planted, tmp_path / "model", config("model.patch.stride=20"))


def test_overfitting_succeeds_on_signal_and_fails_without_any(planted, planted_trials, tmp_path):
    assert main(["train", str(planted.path), "--out", str(tmp_path / "m"), "--overfit", "4", "--set", "steps=60"]) == 0
    flat = [replace(trial, features=np.zeros((80, 16), np.float32)) for trial in planted_trials]
    with pytest.raises(InputError, match="did not fit 8 trials"):
        overfit(write_corpus(flat, tmp_path / "flat", planted.info), tmp_path / "m", config("steps=40"), 8)


def test_tensorboard_gets_the_same_curve_as_the_csv(planted, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(planted, tmp_path / "model", config("steps=10", f"tensorboard={tmp_path / 'board'}", "precision=bf16"))
    points = events.EventAccumulator(str(tmp_path / "board")).Reload().Scalars("loss")
    with (tmp_path / "model/curves.csv").open() as file:
        rows = {int(row["step"]): float(row["loss"]) for row in csv.DictReader(file)}
    assert {point.step: point.value for point in points} == pytest.approx(rows, abs=1e-5)
    assert list(rows) == [5, 10]


def test_bad_input_leaves_no_model(planted, tmp_path):
    with pytest.raises(InputError, match="no labelled trials in its train split"):
        train(planted.select("test"), tmp_path / "model")
    with pytest.raises(InputError, match="tts_voice does not apply"):
        train(planted, tmp_path / "model", config("model.regression={audio: aligned, tts_voice: other}"))
    with pytest.raises(InputError, match="diverged"):
        train(planted, tmp_path / "model", config("steps=20", "optimiser.lr=1.0e+20"))
    assert not list(tmp_path.iterdir())
