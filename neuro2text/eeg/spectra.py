"""Descriptions of a whole trial: its spectrum, how its channels vary together, and its course in time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.fft import next_fast_len, rfft, rfftfreq

BANDS = (1, 4, 8, 13, 20, 30, 40, 50, 60, 80, 128)  # edges in Hz
FINE_BANDS = (1, 3, 5, 7, 9, 11, 13, 16, 20, 25, 30, 36, 42, 48, 53, 58, 63, 70, 80, 90, 100, 114, 128)
TAPERS = 3
SHRINKAGE = 0.02  # of a covariance towards the identity, which keeps its logarithm finite
MOST_COVARYING_CHANNELS = 70  # beyond this, covariances have too many entries to hold
TINY = 1e-30


def _band_spectra(signal: np.ndarray, rate: float, edges: Sequence[float]) -> list[np.ndarray]:
    """For each band below the Nyquist frequency, its sine-tapered Fourier coefficients as (count, channels)."""
    samples = len(signal)
    tapers = np.sin(np.pi * np.outer(np.arange(1, TAPERS + 1), np.arange(1, samples + 1) / (samples + 1)))
    tapers = (tapers / np.sqrt(samples)).astype(np.float32)
    length = next_fast_len(max(samples, int(rate)), real=True)  # so that a short trial has a bin in every band
    spectrum = rfft(tapers.T[:, :, None] * signal[:, None], length, axis=0)  # (frequencies, tapers, channels)
    bins = np.searchsorted(rfftfreq(length, 1 / rate), edges)
    return [
        spectrum[first:last].reshape(-1, signal.shape[1])
        for low, (first, last) in zip(edges, pairwise(bins), strict=False)
        if low + 1 < rate / 2
    ]


def log_power(signal: np.ndarray, rate: float, edges: Sequence[float]) -> np.ndarray:
    """(samples, channels) -> (channels, bands)."""
    return np.log(np.stack([(abs(band) ** 2).mean(0) for band in _band_spectra(signal, rate, edges)], 1) + TINY)


def covariances(signal: np.ndarray, rate: float) -> np.ndarray:
    """(samples, channels) -> (bands, channels, channels)."""
    return np.stack([(band.conj().T @ band).real / len(band) for band in _band_spectra(signal, rate, BANDS)])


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
        rows, columns = np.triu_indices(matrices.shape[-1])
        features = np.empty((*matrices.shape[:2], len(rows)), np.float32)
        for band, whitening in enumerate(self.whitening):
            white = whitening @ matrices[:, band] @ whitening
            values, vectors = np.linalg.eigh(white)
            logarithms = np.log(values.clip(0) + SHRINKAGE * abs(_mean_power(white))[:, 0] + TINY)
            features[:, band] = ((vectors * logarithms[:, None]) @ vectors.swapaxes(-1, -2))[:, rows, columns]
        return features.reshape(len(matrices), -1)


def _mean_power(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1).mean(-1)[..., None, None]
