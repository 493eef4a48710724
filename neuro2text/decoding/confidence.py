"""The probability that each decoded word is right."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from neuro2text.decoding.settings import Calibration, InputKind

TEMPERATURE = 1.5  # flatter candidate probabilities tell more about the runners-up
LEAST_DOUBT = 1e-3
WORST_FIT = -15.0
DEFAULT_CALIBRATIONS: dict[InputKind, Calibration] = {
    "posteriors": Calibration(bias=0.25, log_odds=0.75, fit=0.07),
    "phonemes": Calibration(bias=0, log_odds=0.55, fit=0.12),
    "candidates": Calibration(bias=-1, log_odds=0.7, fit=0),
}


def kept_words(words: Sequence[str], other: Sequence[str]) -> np.ndarray:
    """Which of `words` survive in the cheapest edit to `other`."""
    kept = np.ones(len(words), bool)
    kept[[edit.src_pos for edit in Levenshtein.editops(words, other) if edit.tag != "insert"]] = False
    return kept


def word_evidence(texts: Sequence[str], scores: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """(words, 3) for the first of the ranked `texts`: 1, log odds among the candidates, and acoustic fit."""
    shares = np.exp((scores - scores[0]) / TEMPERATURE)
    shares /= shares.sum()
    words = texts[0].split()
    doubt = np.zeros(len(words))
    for text, share in zip(texts[1:], shares[1:].tolist(), strict=True):
        if share > LEAST_DOUBT / 100:
            doubt += share * ~kept_words(words, text.split())
    log_odds = np.log((1 - doubt + LEAST_DOUBT) / (doubt + LEAST_DOUBT))
    return np.stack([np.ones(len(words)), log_odds, fits.clip(min=WORST_FIT)], axis=1)


def confidences(evidence: np.ndarray, calibration: Calibration) -> np.ndarray:
    return 1 / (1 + np.exp(-evidence @ _vector(calibration)))


def calibrate(evidence: np.ndarray, is_right: np.ndarray, prior: Calibration) -> Calibration:
    """Logistic regression, drawn toward `prior` where words are few."""
    from scipy.optimize import minimize
    from scipy.special import expit

    start = _vector(prior)
    pull = np.array([1.0, 20.0, 50.0])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = evidence @ weights, weights - start
        value = np.logaddexp(0, np.where(is_right, -logits, logits)).sum() + pull @ away**2 / 2
        return value, evidence.T @ (expit(logits) - is_right) + pull * away

    bias, log_odds, fit = minimize(loss, start, jac=True).x.round(4).tolist()
    return Calibration(bias=bias, log_odds=log_odds, fit=fit)


def _vector(calibration: Calibration) -> np.ndarray:
    return np.array([calibration.bias, calibration.log_odds, calibration.fit])
