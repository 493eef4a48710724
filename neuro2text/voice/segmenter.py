"""Finds where each label sounds in one speaker's audio, with a hidden Markov model that is learned from that audio."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct

from neuro2text.io.progress import progress
from neuro2text.text.tokens import SIL
from neuro2text.voice.alignment import PAUSE, best_path
from neuro2text.voice.mel import floored, loud_level

CEPSTRA, PARTS, ROUNDS = 13, 2, 12  # a label has that many states in a row
PRIOR_FRAMES = 10  # pull a rare state towards the overall mean and variance
RANGE = 8.0  # nats below the loud level. Anything fainter is silence, or a last phone would take the echo after it
Labels = Sequence[str]


class Segmenter:
    """One Gaussian a state, trained by Viterbi from an even spread of each sentence's labels over its loud stretch."""

    def __init__(self, mels: Sequence[np.ndarray], labels: Sequence[Labels]) -> None:
        names = sorted({label for row in labels for label in row} - {SIL})
        self._first_state = {name: 2 + PARTS * index for index, name in enumerate(names)}  # 0: silence; 1: unknown
        self._floor = loud_level(mels) - RANGE
        mels = [floored(mel, self._floor) for mel in mels]
        features, chains = [_features(mel) for mel in mels], [self._chain(row) for row in labels]
        paths = [_even_spread(mel, states) for mel, (states, _) in zip(mels, chains, strict=True)]
        pooled = np.concatenate(features)
        for _ in progress(range(ROUNDS), "finding phone times", unit="round"):
            owners = np.concatenate([states[path] for (states, _), path in zip(chains, paths, strict=True)])
            self._estimate(pooled, owners)
            paths = [self._path(one, states) for one, (states, _) in zip(features, chains, strict=True)]

    def places(self, mel: np.ndarray, labels: Labels) -> np.ndarray:
        """Each frame's position in `labels`, or PAUSE."""
        states, places = self._chain(labels)
        return places[self._path(_features(floored(mel, self._floor)), states)]

    def _chain(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """A sentence's states in order, and the position of each one's label."""
        chain = [(0, PAUSE)]
        for place, label in enumerate([*labels, SIL]):
            if label != SIL:
                first = self._first_state.get(label)
                chain += [(first + part if first else 1, place) for part in range(PARTS)]
            elif chain[-1][1] != PAUSE:
                chain.append((0, PAUSE))
        states, places = np.array(chain).T
        return states, places

    def _estimate(self, features: np.ndarray, owners: np.ndarray) -> None:
        states = 2 + PARTS * len(self._first_state)
        counts = np.bincount(owners, minlength=states)[:, None] + PRIOR_FRAMES
        sums = np.stack([np.bincount(owners, column, states) for column in features.T], 1)
        mean, square = np.hsplit((sums + PRIOR_FRAMES * features.mean(0)) / counts, 2)
        variance = square - mean**2 + 1e-3
        # Minus the log density is linear in the values and their squares.
        self._weights = np.hstack([-mean / variance, 0.5 / variance]).astype(np.float32)
        self._offsets = (0.5 * (mean**2 / variance + np.log(variance)).sum(1)).astype(np.float32)

    def _path(self, features: np.ndarray, states: np.ndarray) -> np.ndarray:
        reach = np.append(1, 1 + (states == 0))  # a silence may be skipped
        return best_path(features @ self._weights[states].T + self._offsets[states], reach)


def _features(mel: np.ndarray) -> np.ndarray:
    """Cepstra and their slopes, then the squares of both."""
    cepstra = dct(mel, norm="ortho")[:, :CEPSTRA]
    padded = np.pad(cepstra, [(1, 1), (0, 0)], "edge")
    values = np.hstack([cepstra, padded[2:] - padded[:-2]])
    return np.hstack([values, values**2])


def _even_spread(mel: np.ndarray, states: np.ndarray) -> np.ndarray:
    level = mel.mean(1)
    loud = np.flatnonzero(level >= np.quantile(level, [0.02, 0.98]).mean().clip(max=level.max()))
    path, sounding = np.zeros(len(mel), int), np.flatnonzero(states)
    if len(sounding):
        span = loud[-1] + 1 - loud[0]
        path[loud[0] : loud[-1] + 1] = sounding[np.arange(span) * len(sounding) // span]
    return path
