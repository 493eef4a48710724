"""How far a new session moves every phrase's score, estimated from its trials without their labels."""

import numpy as np
from scipy.special import logsumexp, softmax

SHIFT_SD = 0.7  # expected, in within-phrase SDs
ROUNDS = 30


def session_shift(scores: np.ndarray, usual: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """`scores` is (trials, phrases). In training, each phrase's trials had a row of `usual` and covariance `spread`.

    Subtracting the session's mean would assume that it holds every phrase equally often. That is only one start of a
    Gaussian mixture with a common shift; the other is no shift at all.
    """
    root = np.linalg.cholesky(spread)
    points, centres = (np.linalg.solve(root, (rows - rows.mean(1, keepdims=True)).T).T for rows in (scores, usual))

    def log_likelihoods(shift: np.ndarray) -> np.ndarray:
        moved = points - shift
        return moved @ centres.T - 0.5 * (centres**2).sum(1) - 0.5 * (moved**2).sum(1, keepdims=True)

    def settle(shift: np.ndarray) -> np.ndarray:
        for _ in range(ROUNDS):
            shift = (points - softmax(log_likelihoods(shift), 1) @ centres).sum(0) / (len(points) + SHIFT_SD**-2)
        return shift

    def fit(shift: np.ndarray) -> float:
        return float(logsumexp(log_likelihoods(shift), 1).sum() - 0.5 * (shift @ shift) / SHIFT_SD**2)

    return root @ max(map(settle, (np.zeros(len(root)), points.mean(0) - centres.mean(0))), key=fit)
