"""A score kept trial by trial, which is what intervals and paired tests need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuro2text.text.error_rates import Errors

SWAPS = 9999


@dataclass(frozen=True)
class Measure:
    """Its value is `totals.sum() / weights.sum()`."""

    name: str  # with its unit, such as "WER, %"
    ids: Sequence[str]  # of independent units: trials, or whole blocks where trials overlap
    totals: np.ndarray  # (units,)
    weights: np.ndarray  # (units,)
    higher_is_better: bool = False
    references: Sequence[str] = ()  # each unit's truth; runs are paired only where it is the same

    @classmethod
    def mean_of(cls, name: str, ids: Sequence[str], values: Sequence[float], higher_is_better: bool) -> Self:
        return cls(name, ids, np.asarray(values, float), np.ones(len(ids)), higher_is_better)

    @classmethod
    def of_errors(cls, name: str, ids: Sequence[str], errors: Errors, references: Sequence[str] = ()) -> Self:
        return cls(name, ids, 100.0 * errors.edits, errors.lengths, references=references)

    @property
    def value(self) -> float:
        return float(self.totals.sum() / max(self.weights.sum(), 1e-12))

    def interval(self) -> tuple[float, float]:
        """The central 95% of the value over seeded resamples of whole units."""
        return Errors(self.totals / 100, self.weights).interval()


@dataclass(frozen=True)
class Difference:
    units: int
    change: float
    interval: tuple[float, float]
    p_value: float


def paired_difference(run: Measure, baseline: Measure) -> Difference | None:
    """`run` minus `baseline` on the units that they share. The two-sided test swaps the runs within units."""
    ours, theirs = (
        {key: place for place, key in enumerate(zip(each.ids, each.references or each.ids, strict=True))}
        for each in (run, baseline)
    )
    if not (shared := [key for key in ours if key in theirs]):
        return None
    first, second = ([places[key] for key in shared] for places in (ours, theirs))
    weights = run.weights[first]
    totals = run.totals[first] - baseline.totals[second] * weights.sum() / max(baseline.weights[second].sum(), 1e-12)
    change, generator = Measure(run.name, [key[0] for key in shared], totals, weights), np.random.default_rng(0)
    swapped = np.array([totals @ (2 * generator.integers(2, size=len(totals)) - 1) for _ in range(SWAPS)])
    as_large = int((abs(swapped) >= abs(totals.sum()) - 1e-9).sum())
    return Difference(len(shared), change.value, change.interval(), (as_large + 1) / (SWAPS + 1))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """P-values corrected for their number, so that the chance of any false finding stays under the threshold."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)
