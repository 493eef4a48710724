from itertools import permutations

import numpy as np
import pytest

from neuro2text.eeg.permutation import Design, Outcome, permutation_test
from neuro2text.eeg.trust import judge, noise_like, score


def design(blocks, people=None):
    return Design(np.zeros(len(blocks), int) if people is None else np.array(people), np.array(blocks))


def test_p_equals_enumeration_within_blocks():
    labels = np.array([0, 1, 2, 3, 2, 0, 3, 1])
    gains = np.random.default_rng(0).random((8, 4)) + 0.15 * np.eye(4)[labels]
    totals = np.array([gains[range(8), [*a, *b]].sum() for a in permutations(range(4)) for b in permutations(range(4))])
    outcome = permutation_test(gains, labels, design([0] * 4 + [1] * 4))
    assert outcome.p == pytest.approx(np.mean(totals >= gains[range(8), labels].sum() - 1e-12), rel=0.2)
    assert outcome.chance == pytest.approx(totals.mean() / 8)
    assert outcome.least_p == pytest.approx(1 / 576)


def test_knowing_only_the_block_earns_nothing():
    labels, blocks = np.array([0, 1] * 20 + [2, 3] * 20), [0] * 40 + [1] * 40
    assert permutation_test(np.eye(4)[labels // 2 * 2], labels, design(blocks)).p == 1


def test_blocks_with_one_label_are_exchanged_whole():
    labels, blocks = np.repeat([0, 1, 0, 1], 50), np.repeat(range(4), 50)
    assert permutation_test(np.eye(2)[labels], labels, design(blocks)).p == pytest.approx(1 / 6, rel=0.2)


def test_stretches_of_one_label_are_exchanged_whole():
    labels = np.repeat([0, 1, 2], 30)
    assert permutation_test(np.eye(3)[labels], labels, design([0] * 90)).p == pytest.approx(1 / 6, rel=0.2)


def test_people_in_one_order_are_permuted_together():
    labels, people = np.tile([0, 1, 2], 10), np.repeat(range(10), 3)
    assert permutation_test(np.eye(3)[labels], labels, design(people, people)).p == pytest.approx(1 / 6, rel=0.2)


def test_nine_people_in_one_run_survive_a_thousand_tests():
    people = np.repeat(range(9), 48)
    assert permutation_test(np.eye(9)[people], people, design(people, people)).p < 0.05 / 1000


@pytest.mark.parametrize("stretch", [1, 5, 20])
def test_drift_alone_is_rarely_significant(stretch):
    """Nearest neighbours over five crossed folds, on a random walk."""
    generator, fold, p_values = np.random.default_rng(0), np.arange(200) // 40, []
    for _ in range(150):
        labels = (generator.permutation(200 // stretch) % 2).repeat(stretch)
        walk = generator.standard_normal(200).cumsum() + generator.standard_normal(200)
        distances = np.where(fold[:, None] == fold, np.inf, abs(walk[:, None] - walk))
        guesses = np.eye(2)[labels[distances.argmin(1)]]
        p_values.append(permutation_test(guesses, labels, design([0] * 200), crossed=True).p)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.07


def test_verdicts():
    sharp = Outcome(1e-4, 1e-5, 0)
    scores = [
        score("real", 80, 50, 52, sharp),
        score("fewer errors", 20, 90, 95, sharp, lower_is_better=True),
        score("noise earns it too", 80, 50, 78, sharp),
        score("lost to the correction", 60, 50, 50, Outcome(0.03, 1e-5, 0)),
        score("two blocks", 100, 50, 50, Outcome(0.5, 0.5, 0)),
    ]
    judge(scores)
    expected = ["above chance"] * 2 + ["not above chance"] * 2 + ["too few blocks to tell"]
    assert [each["verdict"] for each in scores] == expected
    assert scores[3]["p_corrected"] == pytest.approx(0.06)


def test_noise_takes_only_its_shape_from_the_test_trial():
    training = [7 + np.random.default_rng(0).standard_normal((5000, 2)) * [1, 10]]
    [noise] = noise_like([np.full((4000, 2), 99.0)], training)
    assert noise.shape == (4000, 2)
    assert noise.std(0) == pytest.approx([1, 10], rel=0.05)
    assert noise.mean(0) == pytest.approx([7, 7], abs=0.6)
