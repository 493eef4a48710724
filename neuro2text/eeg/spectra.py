"""Descriptions of a whole trial: its spectrum, how its channels vary together, and its course in time."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.fft import next_fast_len, rfft, rfftfreq

from neuro2text.features.covariances import logarithms

BANDS = (1, 4, 8, 13, 20, 30, 40, 50, 60, 80, 128)  # edges in Hz
FINE_BANDS = (1, 3, 5, 7, 9, 11, 13, 16, 20, 25, 30, 36, 42, 48, 53, 58, 63, 70, 80, 90, 100, 114, 128)
TAPERS = 3
SHRINKAGE = 0.02  # of a covariance towards the identity, which keeps its logarithm finite
MOST_COVARYING_CHANNELS = 70  # beyond this, covariances have too many entries to hold
TINY = 1e-30


@lru_cache(64)
def _analysis(samples: int, rate: float, edges: tuple[float, ...]) -> tuple[np.ndarray, int, np.ndarray]:
    """Sine tapers as (samples, tapers, 1), the transform's length, and the bins at the edges of the bands that fit."""
    tapers = np.sin(np.pi * np.outer(np.arange(1, samples + 1) / (samples + 1), np.arange(1, TAPERS + 1)))
    length = next_fast_len(max(samples, int(rate)), real=True)  # so that a short trial has a bin in every band
    bands = sum(low + 1 < rate / 2 for low in edges[:-1])
    bins = np.searchsorted(rfftfreq(length, 1 / rate), edges[: bands + 1])
    return (tapers / np.sqrt(samples)).astype(np.float32)[:, :, None], length, bins


def _spectrum(signal: np.ndarray, rate: float, edges: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(frequencies, tapers, channels), and the bins at which the bands meet."""
    tapers, length, bins = _analysis(len(signal), rate, edges)
    return rfft(tapers * signal[:, None], length, axis=0)[: bins[-1]], bins


def log_power(signal: np.ndarray, rate: float, edges: tuple[float, ...]) -> np.ndarray:
    """(samples, channels) -> (channels, bands)."""
    spectrum, bins = _spectrum(signal, rate, edges)
    power = np.add.reduceat((abs(spectrum) ** 2).sum(1), bins[:-1]).T / np.diff(bins)
    return np.log(power + TINY, dtype=np.float32)


def covariances(signal: np.ndarray, rate: float) -> np.ndarray:
    """(samples, channels) -> (bands, channels, channels)."""
    spectrum, bins = _spectrum(signal, rate, BANDS)
    bands = (spectrum[first:last].reshape(-1, signal.shape[1]) for first, last in pairwise(bins))
    return np.stack([(band.conj().T @ band).real / len(band) for band in bands])


def power_in_time(signal: np.ndarray, rate: float, parts: int) -> np.ndarray:
    """(samples, channels) -> (parts, channels, bands)."""
    size = max(len(signal) // parts, 1)
    starts = np.linspace(0, len(signal) - size, parts).astype(int)
    return np.stack([log_power(signal[start : start + size], rate, BANDS[::2]) for start in starts])


def slow_wave(signal: np.ndarray, step: int, steps: int) -> np.ndarray:
    """The first `steps` means of `step` samples each, with zeros after the trial's end: (steps, channels)."""
    kept = np.pad(signal[: step * steps], [(0, max(step * steps - len(signal), 0)), (0, 0)])
    return kept.reshape(steps, step, -1).mean(1)


class TangentSpace:
    """Covariances as vectors: the logarithm of each, whitened by the training trials' mean."""

    def __init__(self, training: np.ndarray) -> None:
        # Each trial's power is divided out, so that a blink does not set the reference.
        reference = (training / (_mean_power(training) + TINY)).mean(0, dtype=float)
        values, vectors = np.linalg.eigh(reference + 1e-4 * np.eye(reference.shape[-1]))
        self.whitening = ((vectors / np.sqrt(values)[..., None, :]) @ vectors.swapaxes(-1, -2)).astype(np.float32)

    def __call__(self, matrices: np.ndarray) -> np.ndarray:
        """(trials, bands, channels, channels) -> (trials, features)."""
        whitened = (whitening @ matrices[:, band] @ whitening for band, whitening in enumerate(self.whitening))
        return np.hstack([logarithms(white, SHRINKAGE * abs(_mean_power(white))[:, 0] + TINY) for white in whitened])


def _mean_power(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1).mean(-1)[..., None, None]
