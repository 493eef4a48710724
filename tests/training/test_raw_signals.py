import json
from dataclasses import replace

import numpy as np
import pytest

from neuro2text import Corpus, Decoder, Model
from neuro2text.cli import main
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.simulator.word_emg import WORDS, WordEmg, simulate_day
from neuro2text.corpus.store import write_corpus
from neuro2text.errors import InputError
from neuro2text.features.raw import raw_frames
from neuro2text.io.tables import read_jsonl
from neuro2text.models.calibration import calibrated
from neuro2text.training.classifier import train_classifier, wants_classifier
from neuro2text.training.config import TrainConfig

EMG = WordEmg(words=6, seconds=3, onset=(0.4, 1.6), mains=60, gain_change=0.8, swallows=0)


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


def right(texts, trials):
    return np.mean([text == trial.text for text, trial in zip(texts, trials, strict=True)])


@pytest.fixture(scope="module")
def days():
    return list(simulate_day(EMG, 0, 60)), list(simulate_day(EMG, 1, 24))


@pytest.fixture(scope="module")
def lab(tmp_path_factory, days):
    """A table with no session column, whose test trials are from another day."""
    folder, rows = tmp_path_factory.mktemp("lab"), ["path,text,split"]
    for trials, split in zip(days, ("train", "test"), strict=True):
        for trial in trials:
            np.save(folder / trial.id, trial.features)
            rows.append(f"{trial.id}.npy,{trial.text.title()},{split}")
    (folder / "trials.csv").write_text("\n".join(rows))
    run("prepare", "table", folder / "trials.csv", "--rate", 250, "--out", folder / "corpus")
    run("train", folder / "corpus", "--out", folder / "model")
    run("lm", "build", folder / "trials.csv", "--order", 2, "--out", folder / "lm")
    return folder


def decode(lab, source, *options):
    run("decode", source, "--model", lab / "model", "--out", lab / "out.jsonl", *options)
    return [row["text"] for row in read_jsonl(lab / "out.jsonl")]


def test_words_of_an_unseen_day_are_decoded_with_no_config(lab, days):
    texts = decode(lab, lab / "corpus", "--split", "test")
    assert right(texts, days[1]) > 0.85
    assert decode(lab, lab / "corpus", "--split", "test", "--lm", lab / "lm") == texts
    assert decode(lab, lab / "trials.csv", "--split", "test") == texts


def test_a_lone_recording_decodes_as_it_does_in_python_and_uncalibrated(lab, days):
    model, decoder = Model.load(lab / "model"), Decoder.load(lab / "lm")
    alone = decode(lab, lab / "corpus", "--split", "test", "--no-calibration")
    assert right(alone, days[1]) > 0.7
    assert [decoder.decode(model.log_probs(trial.features)).text for trial in days[1]] == alone
    np.savetxt(lab / "one.csv", days[1][3].features, delimiter=";")
    assert decode(lab, lab / "one.csv") == [alone[3]]


def test_gains_offsets_and_zero_padding_change_nothing(lab, days):
    model, gains = Model.load(lab / "model"), np.geomspace(1e-6, 10, 8, dtype=np.float32)
    changed = [replace(one, features=np.pad((one.features + 500) * gains, [(1, 99), (0, 0)])) for one in days[1][:4]]
    np.testing.assert_allclose(model.phrase_log_probs(changed), model.phrase_log_probs(days[1][:4]), atol=0.1)


def test_a_session_of_one_word_is_not_spread_over_all(lab):
    trials = [trial for trial in simulate_day(EMG, 1, 72) if trial.text == WORDS[2]]
    model = Model.load(lab / "model")
    assert right(calibrated(model, trials, type(model).transcribe), trials) > 0.8


def test_a_language_model_narrows_the_words(lab):
    (lab / "two.txt").write_text("one\ntwo\n")
    run("lm", "build", lab / "two.txt", "--order", 2, "--out", lab / "two")
    assert set(decode(lab, lab / "corpus", "--split", "test", "--lm", lab / "two")) == {"one", "two"}


def test_held_out_trials_do_not_shape_the_model_and_shuffled_labels_score_chance(days, tmp_path):
    texts = np.random.default_rng(0).permutation([trial.text for trial in days[0]])
    train = [
        replace(one, text=text, features=one.features * (np.arange(8) > 0))
        for one, text in zip(days[0], texts, strict=True)
    ]
    weights = []
    for val in ([], [replace(trial, split="val") for trial in days[1][:6]]):
        corpus = write_corpus(train + val, tmp_path / "corpus", CorpusInfo.numbered(8))
        weights.append(train_classifier(corpus, tmp_path / "model", TrainConfig()).weights)
    assert all(value.equal(weights[1][name]) for name, value in weights[0].items())
    assert json.loads((tmp_path / "model/training.json").read_text())["cross_validated_accuracy"] < 35


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda signal: {"features": signal[:, :7]}, "it has 7 channels, and the model has 8"),
        (lambda signal: {"features": signal.T}, "looks transposed"),
        (lambda signal: {"features": signal, "rate": 500}, "its rate is 500 Hz; the model's is 250"),
        (lambda signal: {"features": signal * np.nan}, "is nan"),
        (lambda signal: {"features": np.tile(signal, (30, 1))}, "one phrase a trial"),
    ],
)
def test_a_recording_that_does_not_fit_is_named(lab, days, capsys, spoil, cause):
    np.savez(lab / "bad.npz", **spoil(days[1][0].features))
    assert main(["decode", str(lab / "bad.npz"), "--model", str(lab / "model"), "--out", str(lab / "bad.jsonl")]) == 1
    assert cause in capsys.readouterr().err


def test_a_network_stores_the_front_end_that_it_was_trained_behind(lab, days):
    corpus = Corpus.open(lab / "corpus")
    assert not wants_classifier(corpus, TrainConfig(steps=5))
    with pytest.raises(InputError, match="steps does not apply"):
        wants_classifier(corpus, TrainConfig(steps=5, classifier=True))
    run("train", lab / "corpus", "--out", lab / "network", "--set", "steps=3")
    model, trial = Model.load(lab / "network"), days[1][0]
    assert {60, 120} <= set(model.spec.raw.notches) and model.lookahead_seconds is not None
    frames = replace(trial, features=raw_frames(trial.features, model.spec.raw), rate=50, session="")
    np.testing.assert_array_equal(model.log_probs(trial.features), model.trial_log_probs([frames])[0])
    for session in ("another day", ""):  # the training trials' session has no name either
        scaled = ([replace(one, features=one.features * gain, session=session) for one in days[1]] for gain in (1, 100))
        quiet, loud = (calibrated(model, trials, Model.trial_log_probs)[0] for trials in scaled)
        np.testing.assert_allclose(loud, quiet, atol=0.1)
