import csv
import json
import logging
import re

import jiwer
import pytest

from neuro2text.cli import main
from neuro2text.io.config import load_config
from neuro2text.lm.store import LanguageModel
from neuro2text.stages.recipes import FOLDER, config_file, recipe_kind
from neuro2text.text.normalise import normalise

# Every sentence has the same markup, which the report must show as text, and a word of its own.
NAMES = (
    "anna ben carl dora emma frank greg helen ian jack kate liam mary nick olga paul quinn rose sam tom uma vera walt "
    "yuri zoe adam beth chris dave eve fred gail hank iris jane kim lucy mike nora owen"
)
QUICK = ["rescorer=null", "voice=null", "train.validations=1", "train.batch_size=4", "lm.model_written=false"]


def command(*words, settings=()):
    return main([*map(str, words), *(word for setting in settings for word in ("--set", setting))])


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def stages_run(caplog):
    found = [int(number) for number in re.findall(r"Stage (\d), [\w ]+: running", caplog.text)]
    caplog.clear()
    return found


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("".join(f"<b>Hi</b> {name.title()}.\n" for name in NAMES.split()))
    return tmp_path / "text.txt"


def test_the_demo_scores_what_it_saves_and_redoes_only_what_is_stale(tmp_path, text, caplog):
    caplog.set_level(logging.INFO)
    out = tmp_path / "out"
    small = [f"simulator={{text: {text}, sessions: 2, train: 28, val: 6, test: 6, electrodes: 32, tuning: 1}}"]
    settings = [*QUICK, *small, "train.steps=80", f"lm.text={text}"]
    assert command("run", "demo", "--out", out, settings=settings) == 0
    assert stages_run(caplog) == [1, 2, 3, 4, 5, 6, 7, 8]

    results, rows = json.loads((out / "results.json").read_text()), read_rows(out / "predictions.jsonl")
    sentences, texts = [normalise(row["sentence"]) for row in rows], [row["text"] for row in rows]
    phonemes = [[row[name] for row in rows] for name in ("reference_phonemes", "phonemes")]
    truth = [jiwer.wer(sentences, texts), jiwer.cer(sentences, texts), jiwer.wer(*phonemes)]
    assert [results[name] / 100 for name in ("wer", "cer", "per")] == pytest.approx(truth, abs=1e-4)
    assert 0 < results["wer"] < 60
    assert (results["simulated"], [row["split"] for row in rows]) == (True, ["test"] * 6)
    assert len(set(NAMES.split()) & set(LanguageModel.load(out / "lm").words)) == 28
    controls = read_rows(out / "controls" / "texts.jsonl")
    for name in ("noise_input", "shuffled_trials", "lm_alone"):
        wer = results["controls"][name]["wer"]
        assert wer / 100 == pytest.approx(jiwer.wer(sentences, [row[name] for row in controls]), abs=1e-4)
    assert results["controls"]["noise_input"]["wer"] > results["controls"]["signal"]["wer"]
    assert sum(results["error_budget"].values()) == pytest.approx(results["wer"], abs=0.01)
    assert results["command"].startswith("neuro2text run demo --out")
    report = (out / "report.html").read_text()
    assert "&lt;b&gt;Hi" in report
    assert "<b>Hi" not in report

    assert command("run", "demo", "--out", out, settings=settings) == 0
    assert stages_run(caplog) == []
    assert command("run", "demo", "--out", out, settings=[*settings, "lm.leave_out=false"]) == 0
    assert stages_run(caplog) == [2, 5, 6, 7, 8]
    assert "may have seen the scored sentences" in (out / "report.html").read_text()

    assert command("lm", "export", out / "lm", "--out", tmp_path / "own.arpa") == 0
    assert command("lm", "import", tmp_path / "own.arpa", "--out", tmp_path / "own") == 0
    for own in ("own.arpa", "own"):
        assert command("run", "demo", "--out", out, settings=[*settings[:-1], f"lm.path={tmp_path / own}"]) == 0
        assert json.loads((out / "results.json").read_text())["wer"] < results["wer"]  # it knows the scored names

    first_model = (out / "models" / "seed0").stat().st_mtime_ns
    assert command("run", "demo", "--out", out, settings=[*settings, "seeds=2"]) == 0
    assert (out / "models" / "seed0").stat().st_mtime_ns == first_model
    assert len({path.read_bytes() for path in out.glob("models/*/model.safetensors")}) == 2
    assert list(json.loads((out / "results.json").read_text())["steps"]) == ["ngram", "merging"]
    assert all(len(row["model_texts"]) == 2 for row in read_rows(out / "predictions.jsonl"))


@pytest.mark.parametrize("recipe", ["t12", "t15"])
def test_a_release_recipe_scores_val_and_submits_test(tmp_path, text, recipe):
    data, out = tmp_path / "data", tmp_path / "out"
    sizes = [f"text={text}", "sessions=2", "train=20", "val=4", "test=5"]
    assert command("simulate", "--layout", recipe, "--out", data, settings=sizes) == 0
    small_baseline = [*QUICK, "train.steps=2", "train.model.encoder.width=8", "train.model.encoder.layers=1"]
    run = ["run", recipe, "--out", out, "--config", "baseline"]
    assert command(*run, "--data", data, "--stop-stage", 2, settings=small_baseline) == 0
    assert not (out / "models").exists()
    assert command(*run, "--stage", 3, settings=small_baseline) == 0

    prepared = ["run", recipe, "--out", tmp_path / "again", "--data", out / "corpus", "--stop-stage", 2]
    assert command(*prepared, settings=QUICK) == 0
    assert not (tmp_path / "again" / "corpus").exists()

    trials = json.loads((out / "trials.json").read_text())
    assert {name: len(ids) for name, ids in trials.items()} == {
        "train": 18,
        "development": 2,
        "scored": 4,
        "unlabelled": 5,
    }
    assert [row["split"] for row in read_rows(out / "predictions.jsonl")] == ["val"] * 4
    texts = [row["text"] for row in read_rows(out / "decoded" / "unlabelled.jsonl")]
    if recipe == "t12":
        assert (out / "submission.txt").read_text().splitlines() == texts
    else:
        with (out / "submission.csv").open() as file:
            assert list(csv.DictReader(file)) == [{"id": str(n), "text": text} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("t15", "needs --data"),
        ("t12 --data .", "found no files like"),
        ("demo --data .", "not a prepared corpus"),
        ("demo --stage 99", "from 1 to "),
        ("demo --config nowhere", "comes with default"),
        ("demo --set train.stepz=1", "train.stepz: unknown key"),
        ("demo --set kind=eeg", "is of the kind text"),
        ("demo --set voice=null --set voice.vocodr=x", "--set: voice.vocodr: unknown key"),
        ("demo --set train=", "train: this must hold settings"),
        ("t15 --set simulator.seed=1", "simulator settings do not apply"),
    ],
)
def test_bad_options_give_one_line_and_no_output(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert command("run", *arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/conf/*.yaml")), ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_every_shipped_config_loads_and_keeps_its_recipes_format(path):
    recipe = path.parts[-3]
    config = load_config(recipe_kind(recipe).config_type, path, base=config_file(recipe))
    assert getattr(config, "format", recipe) == (None if recipe == "demo" else recipe)
