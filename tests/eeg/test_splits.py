import numpy as np
import pytest

from neuro2text.eeg.config import SplitConfig
from neuro2text.eeg.splits import make_folds
from neuro2text.eeg.trials import Unsuited, in_time_order


def held_out(corpus, **settings):
    return [fold.test.tolist() for fold in make_folds(corpus, SplitConfig(**settings))]


def test_the_default_is_the_coarsest_split(toy_corpus):
    rows = [{"session": "ab"[trial // 4], "block": str(trial // 2 % 2)} for trial in range(8)]
    assert held_out(toy_corpus(rows)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert held_out(toy_corpus(rows[:4])) == [[0, 1], [2, 3]]
    assert held_out(toy_corpus(rows), by="run", test="last") == [[6, 7]]
    assert held_out(toy_corpus([{}] * 6), folds=3) == [[0, 1], [2, 3], [4, 5]]


def test_a_stored_split_is_the_default_only_if_it_follows_time(toy_corpus):
    assert held_out(toy_corpus([{}] * 4 + [{"split": "test"}] * 2)) == [[4, 5]]
    assert len(held_out(toy_corpus([{}] * 19 + [{"split": "test"}]))) == 5
    shuffled = toy_corpus([{}, {"split": "test"}] * 3)
    assert held_out(shuffled, folds=2) == [[0, 1, 2], [3, 4, 5]]
    assert held_out(shuffled, by="stored") == [[1, 3, 5]]


def test_overlapping_trials_never_straddle_a_split(toy_corpus):
    corpus = toy_corpus([{"start": trial / 4} for trial in range(40)])
    for fold in make_folds(corpus, SplitConfig()):
        assert abs(fold.train[:, None] - fold.test).min() == 4


def test_a_stretch_of_one_label_never_straddles_a_split(toy_corpus):
    stretch = np.arange(42) // 7
    for fold in make_folds(toy_corpus([{}] * 42), SplitConfig(), stretch % 2):
        assert set(stretch[fold.train]) == set(stretch) - set(stretch[fold.test])


def test_trials_follow_their_starts_unless_each_had_a_file(toy_corpus):
    assert in_time_order(toy_corpus([{"start": start} for start in (9, 3, 6)])).column("id") == ["1", "2", "0"]
    files = in_time_order(toy_corpus([{"start": start} for start in (0.3, 0.1, 0.2, 0)]))
    assert files.column("id") == ["0", "1", "2", "3"]
    assert [len(fold.train) for fold in make_folds(files, SplitConfig())] == [3] * 4


def test_a_split_that_the_corpus_lacks_is_refused(toy_corpus):
    with pytest.raises(Unsuited, match="needs two sessions of each person"):
        make_folds(toy_corpus([{}] * 4), SplitConfig(by="session"))
