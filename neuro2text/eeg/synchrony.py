"""Phase locking between channels, and the Hilbert envelope."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import orth
from scipy.signal import hilbert

from neuro2text.features.filters import band_pass, zero_phase

MOST_SWELLS = 30  # the degree of the polynomial that the hum's amplitude follows


def segments(signals: Sequence[np.ndarray], length: int, rate: float, hum: Sequence[float]) -> np.ndarray:
    """(segments, length, channels) without mains hum, which would lock every pair of channels.

    Both measures depend on a signal's length, so all conditions are cut alike.
    """
    whole = [signal[: len(signal) // length * length].reshape(-1, length, signal.shape[1]) for signal in signals]
    pieces = np.concatenate(whole)
    if not hum:
        return pieces
    # Slowly changing sinusoids are fitted and subtracted: a notch filter rings at both ends of a short segment.
    swells = legvander(np.linspace(-1, 1, length), min(1 + round(length / rate), MOST_SWELLS))
    phases = 2 * np.pi * np.outer(np.arange(length) / rate, hum)
    basis = orth((swells[:, :, None] * np.hstack([np.sin(phases), np.cos(phases)])[:, None]).reshape(length, -1))
    return pieces - basis @ (basis.T @ pieces)


@np.errstate(invalid="ignore")  # a flat channel has no phase, and locks to nothing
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


def envelope(pieces: np.ndarray, rate: float, band: tuple[float, float]) -> np.ndarray:
    """(segments, length, channels), in and out."""
    filtered = zero_phase(pieces.swapaxes(0, 1), band_pass(*band, rate))
    return abs(hilbert(filtered, axis=0)).swapaxes(0, 1)


def root_mean_square(values: np.ndarray, axis: int) -> np.ndarray:
    return np.sqrt(np.square(values, dtype=float).mean(axis))
