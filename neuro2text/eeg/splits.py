"""Folds that follow sessions, runs or time. There is no shuffled split: neighbouring trials share their drift."""

from dataclasses import dataclass

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.config import SplitConfig
from neuro2text.eeg.permutation import Design, exchangeable_units
from neuro2text.eeg.trials import Unsuited, groups, numbered, runs, times

LEAST_TEST_SHARE = 0.15  # with less, testing every fold in turn finds more


@dataclass(frozen=True)
class Fold:
    name: str  # such as "by run, 2 of 3"
    train: np.ndarray  # indices into the corpus
    test: np.ndarray

    def within(self, trials: np.ndarray) -> "Fold":
        """A fold of the selection `trials`, as a fold of the corpus that they were selected from."""
        return Fold(self.name, trials[self.train], trials[self.test])


def make_folds(corpus: Corpus, config: SplitConfig, labels: np.ndarray | None = None) -> list[Fold]:
    """Divides each person's trials, which are in time order. Training loses the trials that overlap a test trial and,
    given `labels`, those in the same stretch of one label, where drift alone would give the label away."""
    people = groups(corpus, "subject")
    levels = {"session": groups(corpus, "subject", "session"), "run": runs(corpus), "time": np.arange(len(corpus))}
    usable = [
        name
        for name, level in levels.items()
        if all(np.ptp(level[people == person]) for person in np.unique(people)) or name == "time"
    ]
    stored = np.array(corpus.column("split")) == "test"
    if config.by == "stored" or (config.by == "auto" and _sound(stored, levels["run"], people, labels)):
        tests = {"stored test": stored} if stored.any() else {"stored val": np.array(corpus.column("split")) == "val"}
    elif (by := usable[0] if config.by == "auto" else config.by) in usable:
        tests = _contiguous_tests(by, levels[by], people, config)
    else:
        raise Unsuited(corpus, f"a split by {by} needs two {by}s of each person; set split.by={usable[0]}")
    stretch = np.arange(len(corpus))
    for _, units in () if labels is None else exchangeable_units(labels, Design.of(corpus)):
        for unit in units:
            stretch[unit] = unit[0]
    folds = []
    for name, test in tests.items():
        train = ~np.isin(stretch, stretch[test]) & ~_overlapping(corpus, test)
        if train.any() and test.any():
            folds.append(Fold(name, np.flatnonzero(train), np.flatnonzero(test)))
    if not folds:
        raise Unsuited(corpus, f"the split ({', '.join(tests)}) leaves no trials to train on, or none to test")
    return folds


def _sound(test: np.ndarray, run: np.ndarray, people: np.ndarray, labels: np.ndarray | None) -> bool:
    """Whether a stored test split is whole runs or a fair part of their ends, and leaves everything to be learnt."""
    within_run = (test[:-1] != test[1:]) & (run[:-1] == run[1:])
    follows_time = not within_run.any() or (not test[:-1][within_run].any() and test.mean() >= LEAST_TEST_SHARE)
    learnt = all(np.isin(each, each[~test]).all() for each in (people, labels) if each is not None)
    return bool(test.any() and follows_time and learnt)


def _contiguous_tests(by: str, level: np.ndarray, people: np.ndarray, config: SplitConfig) -> dict[str, np.ndarray]:
    from_end = np.zeros(len(level), dtype=int)  # so that everyone is in the last fold
    for person in np.unique(people):
        place = numbered(level[people == person].tolist())
        from_end[people == person] = (place.max() - place) * min(config.folds, place.max() + 1) // (place.max() + 1)
    count = from_end.max() + 1
    tested = range(count) if config.test == "all" else [count - 1]
    return {f"by {by}, {fold + 1} of {count}": from_end == count - 1 - fold for fold in tested}


def _overlapping(corpus: Corpus, test: np.ndarray) -> np.ndarray:
    (starts, ends), run = times(corpus), runs(corpus)
    ends = ends - 1.5 / np.array(corpus.column("rate"))  # trials that abut may share a sample through rounding
    overlaps = np.zeros(len(corpus), dtype=bool)
    for trial in np.flatnonzero(test):
        overlaps |= (run == run[trial]) & (starts < ends[trial]) & (ends > starts[trial])
    return overlaps
