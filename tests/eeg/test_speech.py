import json

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from neuro2text.cli import main
from neuro2text.eeg import speech
from neuro2text.eeg.config import DetectorConfig, SpeechConfig
from neuro2text.eeg.detector import SpeechDetector, train_detector
from neuro2text.eeg.trials import Unsuited
from neuro2text.errors import InputError
from neuro2text.io.tables import read_jsonl, read_table

SPEECH, REST = {"condition": "imagined", "tone": (20, [4, 4, 0, 0])}, {"condition": "rest"}
ROWS = [row | {"block": str(run)} for run in range(2) for row in [SPEECH, REST] * 8]


@pytest.fixture
def recording(toy_corpus):
    """Speech from 3 to 5 s, and from 8 s to the end at 10 s."""
    rows = [REST] * 3 + [SPEECH] * 2 + [REST] * 3 + [SPEECH] * 2
    return np.concatenate([trial.features for trial in toy_corpus(rows)])


def test_every_method_finds_planted_speech(toy_corpus, tmp_path):
    rows = [row | {"seconds": 0.7 if row["condition"] == "rest" else 1} for row in ROWS]
    scores = speech.analyse(toy_corpus(rows), SpeechConfig(steps=40), tmp_path / "out")["scores"]
    saved = read_jsonl(tmp_path / "out/predictions.jsonl")
    assert len(scores) == 5
    for each in scores:
        assert each["verdict"] == "above chance" and each["value"] > 85
        assert each["windows"] == 8 * (11 + 5)
        windows = [(row["truth"], guess) for row in saved if row["name"] == each["name"] for guess in row["predicted"]]
        truth, guesses = zip(*windows, strict=True)
        expected = precision_recall_fscore_support(truth, guesses, pos_label="speech", average="binary")[:3]
        found = [each[metric] / 100 for metric in ("precision", "recall", "f1", "accuracy")]
        assert found == pytest.approx([*expected, accuracy_score(truth, guesses)])


def test_one_run_of_each_class_is_refused(toy_corpus, tmp_path):
    corpus = toy_corpus([REST | {"block": "1"}] * 9 + [SPEECH | {"block": "2"}] * 9)
    with pytest.raises(Unsuited, match="two separate stretches"):
        speech.analyse(corpus, SpeechConfig(), tmp_path / "out")


@pytest.mark.parametrize("method", ["csp-svm", "eegnet"])
def test_the_commands_mark_a_continuous_recording(toy_corpus, recording, tmp_path, method):
    np.save(file := tmp_path / "recording.npy", recording)
    detector, out = str(tmp_path / "detector"), tmp_path / "intervals.csv"
    settings = ["--set", f"method={method}", "--set", "steps=40"]
    assert main(["eeg", "train-detector", str(toy_corpus(ROWS).path), "--out", detector, *settings]) == 0
    assert main(["eeg", "detect", str(file), "--rate", "128", "--detector", detector, "--out", str(out)]) == 0
    edges = [float(row[edge]) for row in read_table(out, ["start", "end"]) for edge in ("start", "end")]
    assert edges == pytest.approx([3, 5, 8, 9.7], abs=0.3)
    assert main(["eeg", "detect", str(file), "--rate", "256", "--detector", detector, "--out", str(out)]) == 1


@pytest.mark.parametrize("hop", [0.05, 0.7])
def test_every_chunking_gives_the_same_intervals(toy_corpus, recording, hop):
    detector = train_detector(toy_corpus(ROWS), DetectorConfig(hop=hop, shortest=0))
    assert (whole := detector.intervals(recording))
    for pieces in (3, 100, 2000):
        cuts, stream = np.sort(np.random.default_rng(0).integers(len(recording), size=pieces)), detector.stream()
        assert [each for chunk in np.split(recording, cuts) for each in stream.push(chunk)] + stream.finish() == whole


def test_a_stream_says_when_speech_is_under_way(toy_corpus, recording):
    stream, states = train_detector(toy_corpus(ROWS), DetectorConfig()).stream(), []
    for chunk in np.split(recording, 5):
        stream.push(chunk)
        states.append(stream.speaking)
    assert states == [False, True, False, False, True]
    with pytest.raises(InputError, match="nan"):
        stream.push(np.full((3, 4), np.nan))


def test_a_detector_whose_parts_disagree_is_refused(toy_corpus, tmp_path):
    train_detector(toy_corpus(ROWS), DetectorConfig()).save(tmp_path / "detector")
    spec = tmp_path / "detector/detector.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"channels": ["a", "b"]}))
    with pytest.raises(InputError, match="cannot read it as a speech detector"):
        SpeechDetector.load(tmp_path / "detector")
