"""Phase locking between channels, and the Hilbert envelope. Signals are (samples, channels)."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import hilbert

from neuro2text.features.filters import band_pass, zero_phase


def segments(signal: np.ndarray, length: int) -> np.ndarray:
    """(segments, length, channels). Both measures depend on a signal's length, so conditions are cut alike."""
    return signal[: len(signal) // length * length].reshape(-1, length, signal.shape[1])


def phase_locking(pieces: np.ndarray, rate: float, bands: Sequence[tuple[float, float]]) -> np.ndarray:
    """(segments, length, channels) -> (segments, bands, pairs), in the order of `np.triu_indices`."""
    from mne_connectivity import spectral_connectivity_time

    low, high = np.array(bands, dtype=float).T
    centres = (low + high) / 2
    # One Morlet wavelet a band, with the edges two standard deviations out, unless it would outgrow the segment.
    cycles = np.minimum(4 * centres / (high - low), 0.55 * centres * pieces.shape[1] / rate)
    order = np.argsort(centres)
    locking = spectral_connectivity_time(
        pieces.swapaxes(1, 2).astype(float),
        centres[order],
        "plv",
        indices=np.triu_indices(pieces.shape[2], 1),
        sfreq=rate,
        n_cycles=cycles[order],
        decim=4,
        verbose="error",
    )
    return np.nan_to_num(locking.get_data()[:, :, np.argsort(order)].swapaxes(1, 2))


def envelope(signal: np.ndarray, rate: float, band: tuple[float, float]) -> np.ndarray:
    return abs(hilbert(zero_phase(signal, band_pass(*band, rate)), axis=0))


def root_mean_square(values: np.ndarray, axis: int) -> np.ndarray:
    return np.sqrt(np.square(values, dtype=float).mean(axis))
