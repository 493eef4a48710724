"""Fitting the weights that choose among candidates, by least expected word errors."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from neuro2text.decoding.candidates import FEATURES, Candidates
from neuro2text.decoding.settings import Weights
from neuro2text.text.error_rates import count_errors

PULL = 1.0  # toward the starting weights, in word errors for each squared standard deviation of score
SIGNED = {"words", "tokens"}  # any other evidence can only count for a candidate
CHECK_FOLDS = 5


class Weighing:
    def __init__(self, lists: Sequence[Candidates], references: Sequence[Sequence[str]]) -> None:
        longest = max(len(found.texts) for found in lists)
        self.evidence = np.zeros((len(lists), longest, len(FEATURES)))
        self.errors = np.zeros((len(lists), longest))
        self.absent = np.full((len(lists), longest), -np.inf)
        for index, (found, reference) in enumerate(zip(lists, references, strict=True)):
            count, matrix = len(found.texts), found.matrix()
            self.evidence[index, :count], self.absent[index, :count] = matrix - matrix.mean(axis=0), 0
            self.errors[index, :count] = count_errors([reference] * count, [text.split() for text in found.texts]).edits
        self.spread = np.sqrt((self.evidence**2).sum(axis=(0, 1)) / np.isfinite(self.absent).sum())

    def chosen_errors(self, weights: Weights) -> np.ndarray:
        """Each utterance's word errors."""
        chosen = (self.evidence @ _vector(weights) + self.absent).argmax(axis=1)
        return self.errors[np.arange(len(chosen)), chosen]

    def fit(self, start: Weights, rows: np.ndarray | slice = slice(None)) -> Weights:
        evidence, errors, absent, origin = self.evidence[rows], self.errors[rows], self.absent[rows], _vector(start)
        pull = PULL * self.spread**2

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scores = evidence @ weights + absent
            shares = np.exp(scores - scores.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)
            expected = (shares * errors).sum(axis=1, keepdims=True)
            slope = np.tensordot(shares * (errors - expected), evidence, 2)
            return expected.sum() + pull @ (weights - origin) ** 2, slope + 2 * pull * (weights - origin)

        bounds = [(None if name in SIGNED else 0, None) for name in FEATURES]
        fitted = minimize(loss, origin, jac=True, method="L-BFGS-B", bounds=bounds).x
        return Weights(**dict(zip(FEATURES, fitted.round(4).tolist(), strict=True)))

    def held_out_errors(self, start: Weights, folds: np.ndarray) -> np.ndarray:
        """Each utterance's word errors under weights fitted on the other folds."""
        errors = np.zeros(len(folds))
        for fold in np.unique(folds):
            errors[folds == fold] = self.chosen_errors(self.fit(start, folds != fold))[folds == fold]
        return errors


def _vector(weights: Weights) -> np.ndarray:
    return np.array([getattr(weights, name) for name in FEATURES])
