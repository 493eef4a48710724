import json
from dataclasses import replace

import jiwer
import numpy as np
import pytest

from neuro2text import Corpus, Decoder, InputError, Model
from neuro2text.adaptation.config import AdaptConfig
from neuro2text.adaptation.days import adapt, choose_trials
from neuro2text.adaptation.recalibrator import Recalibrator
from neuro2text.cli import main
from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.layouts import simulate_corpus
from neuro2text.corpus.store import write_corpus
from neuro2text.lm.build import build_lm
from neuro2text.lm.config import LmConfig
from neuro2text.text.error_rates import count_errors
from neuro2text.training.config import TrainConfig
from neuro2text.training.train import train

WORDS = "bring me some water please you can go home now thank the nurse family is here feel good bad tired".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of one day, and the next day's sentences both with drift and without."""
    folder, generator = tmp_path_factory.mktemp("days"), np.random.default_rng(0)
    (folder / "text.txt").write_text("\n".join(" ".join(generator.choice(WORDS, 4)) for _ in range(200)))
    (folder / "words.txt").write_text("\n".join(WORDS))
    build_lm([folder / "words.txt"], folder / "lm", LmConfig(order=1))
    sizes = {"sessions": 1, "train": 100, "val": 0, "test": 0, "new_sessions": 1, "new_session_trials": 50}
    for name, drift in (("steady", 0), ("drifted", 0.3)):
        config = SimulatorConfig(text=folder / "text.txt", electrodes=32, tuning=0.6, new_session_drift=drift, **sizes)
        corpus = simulate_corpus(config, folder / name)
    train(corpus, folder / "model", TrainConfig(steps=200, batch_size=8))
    return folder


def phoneme_error(model, trials):
    return count_errors(trials.column("phonemes"), model.trial_tokens(trials)).rate


@pytest.mark.parametrize("labels", [True, False])
def test_recalibration_undoes_drift_and_leaves_the_old_day_alone(folder, tmp_path, labels):
    how = ["--split", "test"] if labels else ["--lm", folder / "lm"]
    arguments = ["adapt", folder / "drifted", "--model", folder / "model", "--trials", 30, "--out", tmp_path, *how]
    assert main(list(map(str, arguments))) == 0
    before, after, corpus = Model.load(folder / "model"), Model.load(tmp_path), Corpus.open(folder / "drifted")
    later, steady = (Corpus.open(folder / name).take(range(130, 150)) for name in ("drifted", "steady"))
    added = phoneme_error(before, later) - phoneme_error(before, steady)
    assert added > 5
    assert phoneme_error(after, later) < phoneme_error(before, later) - added / 3
    assert after.sessions == corpus.sessions
    np.testing.assert_array_equal(*(model.trial_log_probs([corpus[0]])[0] for model in (before, after)))


def test_self_recalibration_reads_no_label(folder, tmp_path):
    trials = Corpus.open(folder / "drifted").take(range(100, 108))
    wrong = write_corpus((replace(trial, text="no", phonemes=("N", "OW")) for trial in trials), tmp_path, trials.info)
    model, decoder = Model.load(folder / "model"), Decoder.load(folder / "lm")
    first, second = (adapt(model, corpus, decoder).trial_log_probs([trials[0]])[0] for corpus in (trials, wrong))
    np.testing.assert_array_equal(first, second)


def test_doubtful_output_and_impossible_labels_teach_nothing(folder):
    trial = Corpus.open(folder / "drifted")[100]
    recalibrator = Recalibrator(Model.load(folder / "model"), trial.session, AdaptConfig(confidence=1))
    recalibrator.decode_and_learn(trial, Decoder.load(folder / "lm"))
    recalibrator.learn(replace(trial, features=trial.features[:8]))
    assert recalibrator.learned == 0
    recalibrator.learn(trial)
    assert recalibrator.learned == 1


def test_the_replay_scores_the_same_trials_and_a_steady_day_stays_good(folder, tmp_path):
    arguments = ["replay", folder / "steady", "--model", folder / "model", "--lm", folder / "lm", "--out", tmp_path]
    assert main(list(map(str, arguments))) == 0
    rows = [json.loads(line) for line in (tmp_path / "predictions.jsonl").read_text().splitlines()]
    results = json.loads((tmp_path / "results.json").read_text())
    assert [row["id"] for row in rows] == Corpus.open(folder / "steady").column("id")[110:]
    for method, rate in results["wer"].items():
        assert rate == pytest.approx(100 * jiwer.wer([row["sentence"] for row in rows], [row[method] for row in rows]))
        assert rate < results["wer"]["none"] + 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "has no labelled train trials"), (["--session", "monday"], "no session monday"), (["--trials", "0"], "one")],
)
def test_test_labels_are_not_used_unasked_and_bad_options_are_named(folder, tmp_path, capsys, options, cause):
    assert main(["adapt", str(folder / "drifted"), "--model", str(folder / "model"), "--out", str(tmp_path), *options])
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_corpus_with_its_channels_in_another_order_is_refused(folder, tmp_path):
    corpus = Corpus.open(folder / "drifted")
    info = corpus.info.model_copy(update={"channels": corpus.info.channels[::-1]})
    with pytest.raises(InputError, match="another order"):
        choose_trials(write_corpus([corpus[100]], tmp_path, info), Model.load(folder / "model"), None, None, False)
