"""Shrunk linear discriminants for each view of the trials, weighted by how well each does on held-out trials."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from neuro2text.features.covariances import discriminants
from neuro2text.io.threads import in_threads

FOLDS = 5
SHRINKAGES = np.array([0.1, 0.3, 0.6, 0.9])
TEMPERATURES = np.geomspace(1e-3, 1, 16)
MOST_DIMENSIONS = 500
EVENNESS = 0.05  # pulls the views' weights together: what is best within a day is not always best on the next
HEDGE = 1e-3  # keeps the weights finite where every held-out trial is right


class Discriminant(NamedTuple):
    weight: np.ndarray  # (features, classes)
    bias: np.ndarray  # (classes,)
    held_out: np.ndarray  # (trials, classes): each trial's scores from a fit without its fold


def fit_discriminant(views: Sequence[np.ndarray], labels: np.ndarray) -> Discriminant:
    """Each view is (trials, features), with trials in time order. The weight is for the views side by side."""
    folds = _folds(labels)
    parts = in_threads(lambda index: _fit_view(views[index], labels, folds), len(views), "fitting")
    held_out = np.stack([part.held_out for part in parts])
    shares = _shares(held_out, labels)
    weight = np.concatenate([share * part.weight for share, part in zip(shares, parts, strict=True)])
    return Discriminant(weight, shares @ [part.bias for part in parts], np.tensordot(shares, held_out, 1))


def _folds(labels: np.ndarray) -> np.ndarray:
    """Each class's trials in contiguous stretches: neighbours in time are alike, and so stay together."""
    folds = np.zeros(len(labels), int)
    for label, count in enumerate(np.bincount(labels)):
        folds[labels == label] = np.arange(count) * FOLDS // count
    return folds


def _fit_view(view: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> Discriminant:
    mean, sd = view.mean(0), view.std(0)
    gains = np.where(sd > 1e-4, 1 / sd.clip(min=1e-4), 0)
    standard, classes = (view - mean) * gains, labels.max() + 1
    axes = _principal_axes(standard)
    points = (standard @ axes).astype(np.float64)

    def fit(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A weight and a bias for each shrinkage."""
        members = np.eye(classes)[labels[chosen]]  # (trials, classes)
        centres = members.T @ points[chosen] / members.sum(0).clip(min=1)[:, None]
        residuals = points[chosen] - members @ centres
        typical = max(np.square(residuals).sum() / max(len(members), 1) / view.shape[1], 1e-3)
        weights, biases = discriminants(residuals, centres, typical * SHRINKAGES / (1 - SHRINKAGES))
        return weights / (1 - SHRINKAGES[:, None, None]), biases / (1 - SHRINKAGES[:, None, None])

    held_out = np.zeros((len(SHRINKAGES), len(labels), classes))
    for fold in np.unique(folds):
        weights, biases = fit(folds != fold)
        held_out[:, folds == fold] = points[folds == fold] @ weights + biases
    fits = [[_log_likelihood(heat * scores, labels) for heat in TEMPERATURES] for scores in held_out]
    best, heat = np.unravel_index(np.argmax(fits), np.shape(fits))
    weights, biases = fit(folds >= 0)
    weight = gains[:, None] * (axes @ weights[best])
    parts = weight, biases[best, 0] - mean @ weight, held_out[best]
    return Discriminant(*(TEMPERATURES[heat] * part for part in parts))


def _principal_axes(standard: np.ndarray) -> np.ndarray:
    """(features, dimensions), through whichever of the two Gram matrices is smaller."""
    if standard.shape[1] <= len(standard):
        return np.linalg.eigh(standard.T @ standard)[1][:, -MOST_DIMENSIONS:]
    variances, vectors = (part[..., -MOST_DIMENSIONS:] for part in np.linalg.eigh(standard @ standard.T))
    return standard.T @ (vectors / np.sqrt(variances.clip(min=1e-5 * variances[-1] + 1e-9)))


def _log_likelihood(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(log_softmax(scores, 1)[np.arange(len(labels)), labels].mean())


def _shares(held_out: np.ndarray, labels: np.ndarray) -> np.ndarray:
    truth = np.eye(held_out.shape[2])[labels]

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        log_probs, uneven = log_softmax(np.tensordot(shares, held_out, 1), 1), shares - shares.mean()
        value = -(log_probs * truth).sum() / len(labels) + EVENNESS * uneven @ uneven + HEDGE * shares @ shares
        slope = np.tensordot(held_out, np.exp(log_probs) - truth, 2) / len(labels)
        return value, slope + 2 * (EVENNESS * uneven + HEDGE * shares)

    return minimize(loss, np.full(len(held_out), 0.3), jac=True, bounds=[(0.01, None)] * len(held_out)).x
