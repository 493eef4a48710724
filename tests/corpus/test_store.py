import pickle
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from neuro2text.corpus import store
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError

INFO = CorpusInfo(channels=("a", "b", "c"), units=("uV",) * 3, groups=("x", "x", "y"), simulated=True)


def make_trials():
    generator = np.random.default_rng(0)
    trials = [
        Trial(f"t{index}", generator.normal(size=(5 + index, 3)).astype(np.float32), 50.0, session=f"day{index // 3}")
        for index in range(7)
    ]
    trials[1] = replace(trials[1], text="Ça va?", phonemes=("S", "AA", "SIL"), split="val", start=1.5, block="2")
    trials[4] = replace(trials[4], audio=np.arange(9, dtype=np.float32), audio_rate=16000.0, audio_offset=-0.25)
    trials[5] = replace(trials[5], split="test", phonemes=(), features=np.asfortranarray(trials[5].features))
    return trials


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BATCH_BYTES", 150)
    monkeypatch.setattr(store, "RESIDENT_BYTES", 100)
    return write_corpus(make_trials(), tmp_path / "corpus", INFO)


def test_every_field_comes_back(corpus):
    assert corpus.info == INFO
    for written, read in zip(make_trials(), Corpus.open(corpus.path), strict=True):
        for field in fields(Trial):
            np.testing.assert_equal(getattr(read, field.name), getattr(written, field.name))


def test_datasets_opens_the_same_folder(corpus):
    from datasets import load_from_disk

    dataset = load_from_disk(corpus.path).with_format("numpy")
    assert dataset[1]["text"] == "Ça va?"
    np.testing.assert_array_equal(dataset[6]["features"], make_trials()[6].features)


def test_selections_compose_and_survive_pickling(corpus):
    chosen = pickle.loads(pickle.dumps(corpus.select("train", ["day1", "day2"]).take([2, 0])))
    assert chosen.column("id") == ["t6", "t3"]
    assert chosen.frames.tolist() == [11, 8]
    assert [trial.split for trial in chosen.with_splits(["val", "test"])] == ["val", "test"]
    assert chosen.column("split") == ["train", "train"]


def test_fingerprint_follows_content_and_selection(corpus, tmp_path):
    changed = make_trials()
    changed[3].features[0, 0] += 1
    assert write_corpus(make_trials(), tmp_path / "same", INFO).fingerprint == corpus.fingerprint
    assert write_corpus(changed, tmp_path / "other", INFO).fingerprint != corpus.fingerprint
    assert corpus.with_splits(["train"] * 7).fingerprint != corpus.fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "t0"}, "another trial has this id"),
        ({"features": np.zeros((0, 3))}, "empty"),
        ({"features": np.zeros((3, 8))}, "transposed"),
        ({"features": np.full((2, 3), np.nan)}, "frame 0, channel 0 is nan"),
        ({"split": "dev"}, "split is 'dev'"),
        ({"rate": 0.0}, "rate is 0"),
    ],
)
def test_a_bad_trial_is_named_and_the_earlier_corpus_survives(corpus, change, message):
    trials = make_trials()
    with pytest.raises(InputError, match=message):
        write_corpus([*trials[:-1], replace(trials[-1], **change)], corpus.path, INFO)
    assert len(Corpus.open(corpus.path)) == 7
    assert [entry.name for entry in corpus.path.parent.iterdir()] == ["corpus"]


def test_a_cut_file_is_refused(corpus, tmp_path):
    data = corpus.path / store.DATA_FILE
    data.write_bytes(data.read_bytes()[:-8])
    with pytest.raises(InputError, match="cut short"):
        Corpus.open(corpus.path)


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's memory counters")
def test_reading_does_not_keep_the_file_in_memory(tmp_path):
    signal = np.ones((2000, 512), dtype=np.float32)
    write_corpus((Trial(str(index), signal, 50.0) for index in range(100)), tmp_path / "c", CorpusInfo.numbered(512))
    script = (
        "import re, sys; from neuro2text import Corpus\n"
        "assert sum(trial.features[-1, -1] for trial in Corpus.open(sys.argv[1])) == 100\n"
        "print(re.search(r'VmRSS:\\s+(\\d+)', open('/proc/self/status').read())[1])"
    )
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "c"]))
    assert kilobytes < 300_000  # the file holds 410 MB
