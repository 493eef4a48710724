import csv
from itertools import pairwise

import h5py
import numpy as np
import pytest
from scipy.io import loadmat

from neuro2text import InputError
from neuro2text.corpus.readers import read_source
from neuro2text.corpus.simulator.articulation import Speaker
from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.layouts import simulate_release
from neuro2text.corpus.simulator.sessions import SENTENCES, simulate_blocks
from neuro2text.corpus.simulator.statistics import trial_statistics
from neuro2text.text.lexicon import english_lexicon
from neuro2text.text.normalise import normalise


def simulate(**settings):
    config = SimulatorConfig(**{"sessions": 2, "train": 5, "val": 2, "test": 2, **settings})
    return [trial for block in simulate_blocks(config) for trial in block.trials()]


def test_the_seed_fixes_everything_and_new_sessions_change_nothing_before_them():
    trials, longer = simulate(), simulate(new_sessions=2, new_session_trials=3, new_session_drift=0.5)
    assert all(np.array_equal(first.features, second.features) for first, second in zip(trials, longer, strict=False))
    assert [trial.split for trial in longer[9:]] == ["test"] * 6
    assert len({trial.text for trial in longer}) == len({trial.id for trial in longer}) == 15
    assert simulate(seed=1)[0].text != trials[0].text


def test_too_few_sentences_are_refused(tmp_path):
    (tmp_path / "text.txt").write_text("Hello there.\nhello there\n\nGood night.\n")
    with pytest.raises(InputError, match="9 trials need as many different sentences, and it has 2"):
        simulate(text=tmp_path / "text.txt")


def test_phones_that_differ_in_one_gesture_are_closest():
    speaker = Speaker(0.14, 0, np.random.default_rng(0))

    def distance(pair):
        first, second = (speaker.say([phone], np.random.default_rng(0)).mean(axis=0) for phone in pair.split())
        return np.linalg.norm(first - second)

    assert max(map(distance, ["P B", "S Z", "K G"])) < min(map(distance, ["P Z", "S M", "K L"]))


@pytest.mark.parametrize("drift", [0, 0.3, 1])
def test_drift_is_the_lost_correlation_between_days(drift):
    config = SimulatorConfig(sessions=3, train=30, val=0, test=0, electrodes=256, tuning=0, shared_noise=0, drift=drift)
    log_rates = [np.log(np.concatenate(block.crossings).mean(axis=0)) for block in simulate_blocks(config)]
    for first, second in pairwise(log_rates):
        assert np.corrcoef(first, second)[0, 1] == pytest.approx(1 - drift, abs=0.12)


def test_statistics_are_near_those_of_the_real_trials(samples):
    real = [
        trial_statistics(np.load(samples / f"intracortical/{name}_trial.npz")["features"]) for name in ("t12", "t15")
    ]
    signal = np.concatenate([trial.features for trial in simulate(sessions=1, train=30, val=0, test=0)])
    pieces = [trial_statistics(piece) for piece in np.array_split(signal, len(signal) // 550)]
    for name in real[0]:
        low, high = sorted(one[name] for one in real)
        assert low / 1.5 < np.mean([piece[name] for piece in pieces]) < high * 1.5, name


@pytest.mark.parametrize("layout", ["t12", "t15"])
def test_a_simulated_release_reads_back(tmp_path, layout):
    simulate_release(SimulatorConfig(sessions=2, train=5, val=2, test=2), tmp_path, layout)
    source, direct = read_source(layout, tmp_path), simulate(electrodes=256)
    columns = np.r_[:128, 256:384] if layout == "t12" else np.r_[:512]
    assert source.info.simulated
    for read, made in zip(source.trials, direct, strict=True):
        np.testing.assert_allclose(np.minimum(read.features, 10), made.features[:, columns], atol=1e-4)
        assert (read.text, read.phonemes) == ((None, None) if made.split == "test" else (made.text, made.phonemes))
    if layout == "t12":
        contents = loadmat(source.files[0])
        assert (contents["tx4"].shape, contents["blockIdx"].shape, contents["sentenceText"].shape) == (
            (1, 3),
            (3, 1),
            (3,),
        )


def test_the_t15_layout_has_the_real_files_members(samples, tmp_path):
    simulate_release(SimulatorConfig(sessions=1, train=0, val=1, test=0), tmp_path, "t15")
    members = []
    for root in (tmp_path, samples / "intracortical" / "t15_release"):
        with h5py.File(next(root.rglob("data_val.hdf5"))) as file:
            group = file["trial_0000"]
            arrays = {name: (array.dtype, array.shape[-1]) for name, array in group.items()}
            members.append(arrays | {name: type(value) for name, value in group.attrs.items()})
    assert members[0] == members[1]


def test_the_shipped_sentences_are_varied_and_pronounceable():
    sentences = [normalise(line) for line in SENTENCES.read_text().splitlines()]
    words = {word for sentence in sentences for word in sentence.split()}
    assert len(set(sentences)) == len(sentences) > 19_000
    assert len(words) > 2000
    assert words <= english_lexicon().keys()


def test_the_shipped_sentences_hold_no_validation_sentence(samples):
    shipped = {normalise(line) for line in SENTENCES.read_text().splitlines()}
    for name in ("t12", "t15"):
        with (samples / f"intracortical/{name}_recognized.tsv").open() as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            assert not shipped & {normalise(row["sentence"]) for row in rows}
