"""Tests between conditions that were recorded side by side. Values are (cells, ...): a cell holds every condition."""

from itertools import groupby
from typing import Any

import numpy as np
from scipy.stats import rankdata, tiecorrect

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.trials import groups, numbered

PERMUTATIONS = 9999
ENOUGH_PEOPLE = 8  # to be the cells themselves: with fewer, no pattern of signs is rare enough
MOST_CELLS = 40  # of one person

Test = dict[str, Any]


def pairing_cells(corpus: Corpus, condition: np.ndarray) -> tuple[np.ndarray, str]:
    """Each trial's cell, or -1 for none, and what a cell is.

    With enough people it is a person. Otherwise it is the shortest stretch of a session with every condition, so that
    conditions which were recorded one after the other give a single pair, however many trials they have.
    """
    people, sittings = groups(corpus, "subject"), groups(corpus, "subject", "session")
    count, cells = len(set(condition)), np.full(len(corpus), -1)
    complete = [person for person in np.unique(people) if len(set(condition[people == person])) == count]
    if len(complete) >= ENOUGH_PEOPLE:
        kept = np.isin(people, complete)
        cells[kept] = numbered(people[kept].tolist())
        return cells, "people"
    for person in complete:
        stretches: list[list[int]] = []
        for sitting in np.unique(sittings[people == person]):
            waiting: list[int] = []
            for _, alike in groupby(np.flatnonzero(sittings == sitting).tolist(), condition.__getitem__):
                waiting += alike
                if len(set(condition[waiting])) == count:
                    stretches.append(waiting)
                    waiting = []
        first = cells.max() + 1
        for place, stretch in enumerate(stretches):
            cells[stretch] = first + place * min(MOST_CELLS, len(stretches)) // len(stretches)
    return cells, "stretches of time"


def paired_t(differences: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(cells, tests) -> each test's t, and its two-sided p from flipping signs, corrected by the largest t."""
    from mne import use_log_level
    from mne.stats import permutation_t_test

    t, p = np.zeros(differences.shape[1]), np.ones(differences.shape[1])
    if (varies := differences.std(0) > 1e-9).any():
        with use_log_level("error"):  # MNE 1.13 suggests `rng`, which the MNE of the characters extra lacks
            t[varies], p[varies], _ = permutation_t_test(differences[:, varies], PERMUTATIONS, seed=seed)
    return t, p


def kruskal_wallis(values: np.ndarray, seed: int) -> tuple[float, float, float]:
    """(cells, groups) -> H, its mean by chance, and p. The groups are paired, so they are permuted within cells."""
    ranks, (cells, count) = rankdata(values).reshape(values.shape), values.shape
    shuffled = np.random.default_rng(seed).permuted(np.tile(ranks.astype(np.float32), (PERMUTATIONS, 1, 1)), axis=2)
    means = np.concatenate([ranks.mean(0)[None], shuffled.mean(1, dtype=float)])  # (1 + permutations, groups)
    size = cells * count
    h = 12 * cells * ((means - (size + 1) / 2) ** 2).sum(1) / (size * (size + 1)) / (tiecorrect(ranks.ravel()) or 1)
    return float(h[0]), float(h[1:].mean()), float(np.mean(h >= h[0] - 1e-9))
