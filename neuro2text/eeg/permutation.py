"""Permutation tests that respect how the trials were recorded, so that drift does not pass for an effect."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.trials import groups, numbered, runs

MOST_PERMUTATIONS = 49_999  # the least p survives a correction for 2,500 tests
ENOUGH_EXCEEDANCES = 200  # p is then known to 7%, and the rest are not drawn (Besag and Clifford's rule)
EVERYONE = -1


@dataclass(frozen=True)
class Design:
    """Who gave each trial, and in which block. The trials of a block are in time order."""

    people: np.ndarray  # (trials,)
    blocks: np.ndarray  # (trials,)

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(groups(corpus, "subject"), runs(corpus))


@dataclass(frozen=True)
class Outcome:
    p: float
    least_p: float  # what a perfect score would get: large where few blocks can be exchanged
    chance: float  # the mean gain of a trial under permutation


def exchangeable_units(labels: np.ndarray, design: Design) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Yields a person, and the units (arrays of trials) among which labels may be exchanged.

    Trials are exchanged within their block. Blocks that have one label are exchanged whole, within their person, or
    among people who have one label each. Where labels repeat more than a random order would have them, as in a block
    design, each stretch of one label is one unit.
    """
    people, blocks, whole_people = numbered(design.people.tolist()), numbered(design.blocks.tolist()), []
    for person in np.unique(people):
        trials = np.flatnonzero(people == person)
        own = [trials[blocks[trials] == block] for block in np.unique(blocks[trials])]
        if np.ptp(labels[trials]) == 0:
            whole_people += own
            continue
        strata = [list(block[:, None]) for block in own if np.ptp(labels[block])]
        if constant := [block for block in own if not np.ptp(labels[block])]:
            strata.append(constant)
        orders = [labels[[unit[0] for unit in units]] for units in strata]
        clumped = _clumped(orders)
        for units, order in zip(strata, orders, strict=True):
            if clumped:
                stretches = np.split(np.arange(len(units)), np.flatnonzero(np.diff(order)) + 1)
                units = [np.concatenate([units[place] for place in stretch]) for stretch in stretches]
            yield person, units
    if whole_people:
        yield EVERYONE, whole_people


def _clumped(orders: list[np.ndarray]) -> bool:
    """A one-sided runs test at 0.05."""
    repeats = expected = variance = 0.0
    for order in orders:
        counts = np.bincount(order)
        by_chance = float(counts @ (counts - 1) / len(order))
        repeats += (order[1:] == order[:-1]).sum()
        expected += by_chance
        variance += by_chance * (1 - by_chance / max(len(order) - 1, 1))
    return repeats > expected + 1.65 * np.sqrt(variance)


def permutation_test(
    gains: np.ndarray, targets: np.ndarray, design: Design, crossed: bool = False, seed: int = 0
) -> Outcome:
    """Do held-out predictions fit their own targets better than other trials' targets?

    `gains[trial, target]` is how well that trial's prediction fits that target; higher is better. Each target weighs
    the same in the statistic. `crossed` says that the folds were trained on each other.
    """
    # People who were given the same order are permuted together: whatever time does to one, it may do to all.
    strata: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
    seen: Counter[int] = Counter()
    units_of_target, chance = np.zeros(gains.shape[1]), 0.0
    for person, units in exchangeable_units(targets, design):
        order = targets[[unit[0] for unit in units]]
        means = np.array([gains[unit].mean(0, dtype=float) for unit in units])  # (units, targets)
        seen[person] += 1
        key = seen[person], tuple(order)
        strata[key] = strata.get(key, 0) + means
        np.add.at(units_of_target, order, 1)
        chance += means[:, order].mean(1) @ [len(unit) for unit in units] / len(targets)
    # (units, units) each: what a unit earns with the label of another
    tables = [means[:, order] / units_of_target[list(order)] for (_, order), means in strata.items()]
    excess = sum(table.trace() - table.mean(1).sum() for table in tables)
    # Between crossed folds each pair of trials counts twice, once from either side. Permuting under fixed predictions
    # counts it once, which would halve the variance.
    needed = sum(table.mean(1).sum() for table in tables) + excess / np.sqrt(2 if crossed else 1)
    counts = [np.bincount(order) for _, order in strata]
    arrangements = sum(gammaln(count.sum() + 1) - gammaln(count + 1).sum() for count in counts)
    least_p = max(float(np.exp(-arrangements)), 1 / (MOST_PERMUTATIONS + 1))
    return Outcome(max(_share_reaching(tables, needed, seed), least_p), least_p, float(chance))


def _share_reaching(tables: list[np.ndarray], needed: float, seed: int) -> float:
    generator, drawn, reached = np.random.default_rng(seed), 0, 0
    rounding = 1e-10 * sum(abs(table).max(1).sum() for table in tables)
    while drawn < MOST_PERMUTATIONS and reached < ENOUGH_EXCEEDANCES:
        count = min(max(drawn, 500), 4000, MOST_PERMUTATIONS - drawn)
        totals = np.zeros(count)
        for table in tables:
            units = np.arange(len(table))
            totals += table[units, generator.permuted(np.tile(units, (count, 1)), axis=1)].sum(1)
        drawn, reached = drawn + count, reached + int((totals >= needed - rounding).sum())
    return (reached + 1) / (drawn + 1)
