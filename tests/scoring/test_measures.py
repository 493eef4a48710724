import numpy as np
import pytest
from scipy import stats

from neuro2text.scoring.measures import Measure, holm, paired_difference


def mean_of(values, ids=None):
    return Measure.mean_of("score", ids or [str(place) for place in range(len(values))], values, True)


@pytest.mark.parametrize("effect", [0, 0.5, 1])
def test_the_paired_p_value_matches_an_exact_permutation_test(effect):
    first, second = np.random.default_rng(1).normal(size=(2, 12)) + np.array([[effect], [0]])
    exact = stats.permutation_test((first - second,), np.mean, permutation_type="samples", n_resamples=np.inf)
    found = paired_difference(mean_of(first), mean_of(second))
    assert found.p_value == pytest.approx(exact.pvalue, abs=0.015)
    assert found.change == pytest.approx((first - second).mean())
    assert found.interval[0] < found.change < found.interval[1]


def test_runs_are_paired_by_id_and_reference_whatever_their_order():
    found = paired_difference(mean_of([5, 7, 100], ["a", "b", "c"]), mean_of([6, 4], ["b", "a"]))
    assert (found.units, found.change) == (2, 1)
    same_id = [Measure("WER", ["0"], np.ones(1), np.ones(1), references=[text]) for text in ("yes", "no")]
    assert paired_difference(*same_id) is None


def test_holm_gives_the_textbook_values():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
