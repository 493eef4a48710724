"""PER, CER and WER: total edits over total reference length, in percent, with bootstrap intervals over trials."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from neuro2text.text.normalise import Rule, normalise

RESAMPLES = 2000


@dataclass(frozen=True)
class Errors:
    edits: np.ndarray  # (trials,)
    lengths: np.ndarray  # (trials,) of the references

    @property
    def rate(self) -> float:
        return float(100 * self.edits.sum() / max(self.lengths.sum(), 1))

    def interval(self) -> tuple[float, float]:
        """The central 95% of the rate over seeded resamples of whole trials."""
        generator, trials = np.random.default_rng(0), len(self.edits)
        rates = [self[generator.integers(trials, size=trials)].rate for _ in range(RESAMPLES)]
        low, high = np.percentile(rates, [2.5, 97.5])
        return float(low), float(high)

    def __getitem__(self, trials: np.ndarray) -> "Errors":
        return Errors(self.edits[trials], self.lengths[trials])

    def __sub__(self, other: "Errors") -> "Errors":
        """The paired difference between two systems on the same trials."""
        return Errors(self.edits - other.edits, self.lengths)


def count_errors(references: Iterable[Sequence[Hashable]], hypotheses: Iterable[Sequence[Hashable]]) -> Errors:
    counts = [
        (Levenshtein.distance(reference, hypothesis), len(reference))
        for reference, hypothesis in zip(references, hypotheses, strict=True)
    ]
    edits, lengths = np.array(counts, dtype=np.int64).reshape(-1, 2).T
    return Errors(edits, lengths)


def word_errors(references: Iterable[str], hypotheses: Iterable[str], rule: Rule = "english") -> Errors:
    return count_errors(*([normalise(text, rule).split() for text in texts] for texts in (references, hypotheses)))


def character_errors(references: Iterable[str], hypotheses: Iterable[str], rule: Rule = "english") -> Errors:
    return count_errors(*([normalise(text, rule) for text in texts] for texts in (references, hypotheses)))
