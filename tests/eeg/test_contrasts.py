from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import kruskal

from neuro2text.eeg import contrasts
from neuro2text.eeg.config import ContrastsConfig
from neuro2text.eeg.paired import kruskal_wallis
from neuro2text.eeg.synchrony import envelope, segments

CONFIG = ContrastsConfig(bands=((8, 13), (30, 45)))


def differing(tests, *keys):
    return [[test[key] for key in keys] for test in tests if test["verdict"] == "differs"]


def test_planted_locking_and_amplitude_are_found_where_they_are(toy_corpus, tmp_path):
    planted = {"imagined": {"tone": (10, [2, 2, 0, 0])}, "overt": {"gain": np.array([1, 1, 1, 2])}, "rest": {}}
    rows = [
        {"subject": str(person), "condition": name, **effect}
        for person, _, (name, effect) in product(range(10), range(4), planted.items())
    ]
    results = contrasts.analyse(toy_corpus(rows, seconds=2), CONFIG, tmp_path)
    assert (results["paired_by"], results["pairs"]) == ("people", 10)
    pairs = [test for test in results["plv"] if test["pair"]]
    assert differing(pairs, "condition", "band", "pair") == [["imagined", "8-13 Hz", ["AF3", "F3"]]]
    found = differing(results["kruskal_wallis"], "within")
    assert found == [["all channels"], ["AF3"], ["F3"], ["T7"], ["imagined"], ["overt"]]
    [doubled] = [test for test in results["post_hoc"] if (test["within"], test["pair"]) == ("T7", ["overt", "rest"])]
    assert doubled["difference"] == pytest.approx(6, abs=0.4) and doubled["verdict"] == "differs"
    pictures = [block.path for block in contrasts.sections(results, tmp_path)[0].blocks if hasattr(block, "path")]
    assert len(pictures) == 4 and all(path.exists() for path in pictures)


def test_length_and_hum_make_no_difference(toy_corpus):
    rows = [{"condition": "overt", "seconds": 1, "tone": (50, 30)}, {"condition": "rest", "seconds": 3}] * 20
    results, _ = contrasts.compare(toy_corpus(rows, seconds=3), CONFIG)
    assert results["pairs"] == 20
    assert not differing(results["plv"] + results["kruskal_wallis"] + results["post_hoc"])


def test_conditions_recorded_one_after_the_other_are_one_pair(toy_corpus):
    results, _ = contrasts.compare(toy_corpus([{"text": "rest"}] * 9 + [{"text": "yes", "gain": 3}] * 9), CONFIG)
    assert results["pairs"] == 1
    assert {test["verdict"] for test in results["post_hoc"]} == {"too few blocks to tell"}


def test_kruskal_wallis_equals_scipy_and_enumeration():
    values = (np.random.default_rng(0).random((3, 3)) + np.arange(3) / 5).round(1)
    every = np.array([kruskal(*np.transpose(rows)).statistic for rows in product(*map(permutations, values))])
    h, chance, p = kruskal_wallis(values, 0)
    assert h == pytest.approx(kruskal(*values.T).statistic)
    assert (chance, p) == pytest.approx((every.mean(), np.mean(every >= h - 1e-9)), rel=0.1)


def test_the_envelope_follows_a_modulation_under_hum():
    time = np.arange(1024) / 256
    swell = 2 + np.sin(2 * np.pi * time)
    signal = swell * np.sin(2 * np.pi * 25 * time) + 40 * np.sin(2 * np.pi * 50.05 * time)
    found = envelope(segments([signal[:, None]], 1024, 256, [50]), 256, (4, 120))[0, :, 0]
    assert found[64:-64] == pytest.approx(swell[64:-64], abs=0.15)
