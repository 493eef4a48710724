"""Linear classifiers of whole trials, and their standardised features."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from sklearn.feature_selection import SelectFdr
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from neuro2text.eeg.spectra import TangentSpace
from neuro2text.eeg.splits import Fold
from neuro2text.eeg.trust import noise_like
from neuro2text.features.covariances import discriminants

STRENGTHS = np.logspace(-2, 3, 11)  # times the number of features
LARGEST_Z = 5.0  # an artefact counts no more than this
FALSE_DISCOVERIES = 0.2  # the share allowed among the features that are selected
COVARIANCES = "covariances"

Features: TypeAlias = dict[str, np.ndarray]  # by kind; the first axis is trials
Describe: TypeAlias = Callable[[np.ndarray], Features]  # of one trial


def describe_all(signals: Iterable[np.ndarray], describe: Describe) -> Features:
    described = [describe(signal) for signal in signals]
    return {kind: np.stack([each[kind] for each in described]) for kind in described[0]}


def fold_features(
    signals: Sequence[np.ndarray],
    features: Features,
    describe: Describe,
    fold: Fold,
    seed: int,
    extra: Features | None = None,
) -> tuple[Features, Features]:
    """Standardised by the training trials: theirs followed by `extra`; and the test trials', then as many of noise."""
    noise = noise_like([signals[trial] for trial in fold.test], [signals[trial] for trial in fold.train], seed)
    training, tested = {}, {}
    for kind, of_noise in describe_all(noise, describe).items():
        sides = [features[kind][fold.train], np.concatenate([features[kind][fold.test], of_noise])]
        if extra:
            sides[0] = np.concatenate([sides[0], extra[kind]])
        if kind == COVARIANCES:
            sides = list(map(TangentSpace(sides[0][: len(fold.train)]), sides))
        sides = [side.reshape(len(side), -1) for side in sides]
        scaler = StandardScaler().fit(sides[0][: len(fold.train)])
        training[kind], tested[kind] = (scaler.transform(side).clip(-LARGEST_Z, LARGEST_Z) for side in sides)
    return training, tested


def class_scores(training: Features, labels: np.ndarray, tested: Features, classes: int) -> np.ndarray:
    """(tested trials, classes): how much likelier each class is than its share of the training labels.

    It sums one ridge regression for each kind of feature. Each chooses its strength by leaving out training trials,
    so a kind that holds nothing shrinks out of the sum.
    """
    targets = np.eye(classes)[labels]
    shares, scores = targets.mean(0), np.zeros((len(next(iter(tested.values()))), classes))
    if np.ptp(labels):
        # Ridge spreads its weight, and misses an effect in a few features among thousands.
        if (stand_out := _standing_out(known := np.hstack(list(training.values())), labels)).any():
            training = training | {"selected": known[:, stand_out]}
            tested = tested | {"selected": np.hstack(list(tested.values()))[:, stand_out]}
        for kind, inputs in training.items():
            ridge = RidgeCV(STRENGTHS * inputs.shape[1]).fit(inputs, targets)
            scores += ridge.predict(tested[kind]) - shares
    return np.where(shares > 0, scores / shares.clip(1e-9), -np.inf)


def _standing_out(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # about constant features, which are not selected
        return SelectFdr(alpha=FALSE_DISCOVERIES).fit(features, labels).get_support()


def discriminant(training: np.ndarray, labels: np.ndarray, tested: np.ndarray, shrinkage: float) -> np.ndarray:
    """The classes that LDA predicts."""
    classes, places = np.unique(labels, return_inverse=True)
    means = np.array([training[labels == label].mean(0, dtype=float) for label in classes])
    residuals = training - means[places]
    spread = residuals.std(0) + 1e-3
    [weights], [biases] = discriminants(residuals / spread, means / spread, [shrinkage])
    return classes[(tested / spread @ weights + biases).argmax(1)]
