"""Hearing one sentence, and reading the recognised syllables off the gamma cycles."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.signal import find_peaks

from neuro2text.errors import InputError
from neuro2text.precoss.front_end import RATE
from neuro2text.precoss.inference import Beliefs, Listener
from neuro2text.precoss.sentence import NO_SYLLABLE, Sentence, labels_by_ms
from neuro2text.precoss.theta import TRIGGER_HEIGHT
from neuro2text.precoss.variants import VARIANTS

PIECE_MS = 250  # a whole sentence's covariances need not fit in memory
PEAK_HEIGHT, PEAK_DISTANCE_MS, FIRST_PEAK_MS = 0.6, 60, 25


@dataclass(frozen=True)
class Recognition:
    trigger: np.ndarray  # (ms,)
    gamma: np.ndarray  # (ms, 8)
    syllables: np.ndarray  # (ms, units); the last unit is silence
    segments: np.ndarray  # (cycles, 3): start, end and the winning unit
    score: float  # percent of the ms up to the last syllable's end in which the right unit won
    log_likelihood: float  # of the true syllables: the sum of each one's mean over its ms

    @property
    def trigger_times(self) -> np.ndarray:
        """Seconds from the first onset."""
        return find_peaks(self.trigger, height=TRIGGER_HEIGHT / 2, distance=PEAK_DISTANCE_MS)[0] / RATE


def recognise(sentence: Sentence, variant: str = "A") -> Recognition:
    if variant not in VARIANTS:
        raise InputError(f"there is no variant {variant!r}; choose among {', '.join(VARIANTS)}")
    listener, pulses, truth = Listener(sentence.templates, VARIANTS[variant]), sentence.onset_pulses(), sentence.truth()
    pieces = []
    for start in range(0, len(truth), PIECE_MS):
        piece = slice(start, start + PIECE_MS)
        beliefs = listener.hear(sentence.spectrogram[piece], sentence.modulation[piece], pulses[piece])
        pieces.append((beliefs.trigger, beliefs.gamma, beliefs.syllables, log_density(beliefs, truth[piece])))
    trigger, gamma, syllables, densities = map(np.concatenate, zip(*pieces, strict=True))
    segments = cycle_winners(gamma[:, 0], syllables)
    spoken = truth != NO_SYLLABLE
    log_likelihood = densities[spoken] @ (1 / np.bincount(truth[spoken])[truth[spoken]])
    return Recognition(trigger, gamma, syllables, segments, score(segments, sentence.spans), float(log_likelihood))


def cycle_winners(first_gamma: np.ndarray, syllables: np.ndarray) -> np.ndarray:
    """Each stretch between two peaks of the first gamma unit, and the unit that is most active in it."""
    peaks = find_peaks(first_gamma, height=PEAK_HEIGHT, distance=PEAK_DISTANCE_MS)[0].tolist()
    if not peaks or peaks[0] >= FIRST_PEAK_MS:
        peaks.insert(0, 0)
    winners = [(start, end, syllables[start:end].sum(0).argmax()) for start, end in pairwise(peaks)]
    return np.array(winners, int).reshape(-1, 3)


def score(segments: np.ndarray, spans: np.ndarray) -> float:
    """The published score, in percent. Silence has a label of its own, so choosing it never earns credit."""
    length = max(spans[-1, 1], 1)
    truth = labels_by_ms(np.column_stack([spans, np.arange(len(spans))]), length)
    return float(100 * np.mean(labels_by_ms(segments, length) == truth))


def log_density(beliefs: Beliefs, truth: np.ndarray) -> np.ndarray:
    """Of the true one-hot vector under the Gaussian belief about the syllables, silence left out: (ms,)."""
    covariance, count = beliefs.covariance[:, :-1, :-1], beliefs.syllables.shape[1] - 1
    miss = beliefs.syllables[:, :-1] - (truth[:, None] == np.arange(count))
    distance = (miss * np.linalg.solve(covariance, miss[..., None])[..., 0]).sum(1)
    return -0.5 * (count * np.log(2 * np.pi) + np.linalg.slogdet(covariance)[1] + distance)
