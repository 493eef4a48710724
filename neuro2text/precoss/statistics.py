"""The chance level, paired tests and BIC."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import ttest_rel, wilcoxon

from neuro2text.scoring.measures import holm

CHANCE_REPEATS = 100
PARAMETERS = {"A": 17, "B": 12, "C": 16, "D": 11, "E": 15, "F": 11}  # as the authors count them


def chance_scores(durations: Sequence[np.ndarray]) -> np.ndarray:
    """Each sentence's score, in percent, for random labels on segments as long as random syllables of the corpus."""
    generator, pool, scores = np.random.default_rng(0), np.concatenate(durations), []
    for own in durations:
        truth = np.repeat(np.arange(len(own)), own)
        guessed = np.empty(0, int)  # one long tiling, which is cut into the repeats
        while len(guessed) < CHANCE_REPEATS * len(truth):
            lengths = generator.choice(pool, CHANCE_REPEATS * len(own))
            guessed = np.append(guessed, np.repeat(generator.integers(len(own), size=len(lengths)), lengths))
        scores.append(100 * np.mean(guessed[: CHANCE_REPEATS * len(truth)].reshape(CHANCE_REPEATS, -1) == truth))
    return np.array(scores)


def paired_tests(scores: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """Wilcoxon's signed-rank test for every two variants, over sentences."""
    pairs = list(combinations(scores, 2))
    differences = [scores[first] - scores[second] for first, second in pairs]
    p_values = [float(wilcoxon(each).pvalue) if each.any() else 1.0 for each in differences]
    return [
        {"variants": pair, "difference": float(each.mean()), "p": p, "p_corrected": float(corrected)}
        for pair, each, p, corrected in zip(pairs, differences, p_values, holm(p_values), strict=True)
    ]


def p_higher(first: np.ndarray, second: np.ndarray) -> float | None:
    """A one-tailed paired t-test."""
    return float(ttest_rel(first, second, alternative="greater").pvalue) if np.ptp(first - second) else None


def bic(log_likelihood: float, parameters: int, sentences: int) -> float:
    """Schwarz's criterion on the scale of the log likelihood, so higher is better."""
    return float(log_likelihood - parameters / 2 * np.log(sentences))
