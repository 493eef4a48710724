from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import hinge_loss

from neuro2text.corpus.store import write_corpus
from neuro2text.eeg import published, speaker
from neuro2text.eeg.config import PublishedConfig, SpeakerConfig
from neuro2text.eeg.linear import discriminant
from neuro2text.eeg.networks import squared_hinge


def people_rows(people, field, extra, trials=8):
    return [
        {"subject": str(person), field: str(part), **extra(person)}
        for person in range(people)
        for part in range(3)
        for _ in range(trials)
    ]


def test_the_channel_that_holds_identity_ranks_first(toy_corpus, tmp_path):
    rows = people_rows(5, "block", lambda person: {"tone": (10 + 8 * person, [0, 0, 3, 0])})
    results = speaker.analyse(toy_corpus(rows), SpeakerConfig(), tmp_path / "out")
    ranked = results["conditions"]["speech"]["channels"]
    assert results["accuracy"] > 95
    assert ranked[0]["name"] == "FC5"
    assert [each["verdict"] for each in ranked] == ["above chance"] + ["not above chance"] * 3
    assert results["scope"] == "within one sitting"
    assert "fit of the cap" in speaker.sections(results, tmp_path)[0].blocks[0].text


def test_offsets_do_not_give_people_away(toy_corpus, tmp_path):
    rows = people_rows(5, "session", lambda person: {"offset": 4000 + 100 * person})
    results = speaker.analyse(toy_corpus(rows), SpeakerConfig(), tmp_path / "out")
    assert {each["verdict"] for each in results["scores"]} == {"not above chance"}
    assert results["scope"] == "across sessions"


def test_the_published_protocol_learns_from_its_band(toy_corpus):
    rows = people_rows(2, "block", lambda person: {"tone": (45 + 45 * person, 3)}, trials=5)
    corpus = toy_corpus(rows, seconds=0.4, rate=500, channels=("F3", "C3"))
    [task] = published.predict("", corpus, PublishedConfig(steps=30), 0)
    score = task.score(0)
    assert score["accuracy"] > 90
    assert len(score["folds"]) == 5


def test_published_epochs_follow_the_baseline_and_lose_slow_rhythms():
    time = np.arange(1000) / 250
    fast, slow = np.sin(2 * np.pi * 71 * time), 20 * np.sin(2 * np.pi * 10 * time)
    assert published.epochs([(fast + slow)[:, None]], 500)[0, 0] == pytest.approx(fast[125:625], abs=0.02)


def test_squared_hinge_is_the_square_of_each_classes_hinge():
    logits, signs = [0.3, -2.0, 0.5], [1, -1, -1]
    hinges = [hinge_loss([sign, -sign], [logit, -logit]) for logit, sign in zip(logits, signs, strict=True)]
    loss = squared_hinge(torch.tensor([logits]), torch.tensor([0]), torch.ones(3))
    assert loss.item() == pytest.approx(np.mean(np.square(hinges)))


@pytest.mark.parametrize("features", [5, 200])
def test_the_discriminant_equals_scikit_learns(features):
    generator, labels = np.random.default_rng(0), np.arange(60) % 3
    training, tested = generator.standard_normal((2, 60, features)) @ generator.standard_normal((features, features))
    spread = (training - np.array([training[labels == label].mean(0) for label in labels])).std(0)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage=2 / 3).fit(training / spread, labels)
    assert np.mean(discriminant(training, labels, tested, 2) == peer.predict(tested / spread)) > 0.96


def test_a_reference_that_comes_loose_in_the_test_run_hides_nobody(toy_corpus, tmp_path):
    rows = people_rows(4, "block", lambda person: {"gain": 1 + np.eye(4)[person]}, trials=12)
    corpus, generator = toy_corpus(rows), np.random.default_rng(1)
    trials = [
        replace(trial, features=trial.features + 2 * generator.standard_normal((128, 1)), split="test")
        if trial.block == "2"
        else trial
        for trial in corpus
    ]
    tasks, _ = speaker.predict("", write_corpus(trials, tmp_path / "loose", corpus.info), SpeakerConfig())
    assert tasks[0].score(0)["accuracy"] > 90
