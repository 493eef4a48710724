"""What linear classifiers do with covariance matrices."""

from collections.abc import Iterable

import numpy as np


def logarithms(covariances: np.ndarray, floor: float | np.ndarray) -> np.ndarray:
    """(..., n, n) -> the upper triangle of each one's matrix logarithm. `floor` is added to the eigenvalues."""
    values, vectors = np.linalg.eigh(covariances)
    whole = (vectors * np.log(values.clip(min=0) + floor)[..., None, :]) @ vectors.swapaxes(-1, -2)
    return whole[(..., *np.triu_indices(whole.shape[-1]))]


def discriminants(residuals: np.ndarray, centres: np.ndarray, ridges: Iterable[float]) -> tuple[np.ndarray, np.ndarray]:
    """LDA with equal priors, for each ridge: (ridges, features, classes) weights and (ridges, 1, classes) biases.

    `residuals` is each trial less its class's centre. scikit-learn's LDA cannot shrink 20,000 features' covariance.
    """
    trials, features = residuals.shape
    scaled = residuals / np.sqrt(max(trials, 1))
    if features <= trials:
        gram = scaled.T @ scaled
        solved = [np.linalg.solve(gram + ridge * np.eye(features), centres.T) for ridge in ridges]
    else:  # the same, by Woodbury's identity
        gram, projected = scaled @ scaled.T, scaled @ centres.T
        solved = [
            (centres.T - scaled.T @ np.linalg.solve(gram + ridge * np.eye(trials), projected)) / ridge
            for ridge in ridges
        ]
    weights = np.stack(solved)
    return weights, -0.5 * (weights * centres.T).sum(1, keepdims=True)
