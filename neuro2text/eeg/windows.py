"""Short windows, each prepared on its own: no filter state can tell where in a trial or a stream a window lay."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft
from scipy.signal.windows import tukey

from neuro2text.eeg.trials import HIGHEST_RATE, detrended

LEAST_SAMPLES = 128  # of a prepared window, so that every network's kernels fit
LARGEST_BOOST = 300.0  # of a weak frequency over the strongest
LARGEST_VALUE = 10.0  # in standard deviations; artefacts are clipped


def cut(signal: np.ndarray, size: int, hop: float) -> np.ndarray:
    """(samples, channels) -> (windows, size, channels). `hop` is in samples, and need not be whole."""
    return sliding_window_view(signal, size, axis=0).swapaxes(1, 2)[window_starts(0, len(signal) - size, hop)]


def window_starts(first: int, last: int, hop: float) -> np.ndarray:
    """Where windows start, from sample `first` to sample `last` inclusive, on a grid that begins at sample 0."""
    starts = (np.arange(int(first / hop), int(last / hop) + 2) * hop).astype(int)
    return starts[(starts >= first) & (starts <= last)]


@dataclass(frozen=True)
class Whitener:
    """Detrends and tapers windows, and flattens the training windows' spectrum, which also tames mains hum."""

    gains: np.ndarray  # (channels, frequencies)

    @classmethod
    def fit(cls, windows: np.ndarray, labels: np.ndarray, rate: float) -> Self:
        frequencies = int(windows.shape[1] * min(HIGHEST_RATE / rate, 1)) // 2 + 1
        spectra = abs(_spectra(windows)[..., :frequencies])  # (windows, channels, frequencies)
        # The quieter class sets each gain, so that a rhythm which only one class has is not flattened away.
        amplitude = np.min([np.median(spectra[labels == label], axis=0) for label in np.unique(labels)], axis=0)
        # One shape for all channels, which leaves their spatial patterns as they are.
        shape = np.maximum(amplitude.mean(0), np.median(spectra.mean(1), axis=0).max() / LARGEST_BOOST + 1e-30)
        whitener = cls(np.ones_like(amplitude) / shape)
        level = np.quantile(whitener.unclipped(windows).std(2), 0.75, axis=0)[:, None]
        return replace(whitener, gains=whitener.gains / np.where(level > 0, level, np.inf))

    @property
    def samples(self) -> int:
        return max(2 * (self.gains.shape[1] - 1), LEAST_SAMPLES)

    def unclipped(self, windows: np.ndarray) -> np.ndarray:
        return irfft(_spectra(windows)[..., : self.gains.shape[1]] * self.gains, self.samples)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """(windows, size, channels) -> (windows, channels, samples)."""
        return self.unclipped(windows).clip(-LARGEST_VALUE, LARGEST_VALUE)


def _spectra(windows: np.ndarray) -> np.ndarray:
    return rfft(detrended(windows).swapaxes(1, 2) * tukey(windows.shape[1], 0.5).astype(np.float32))
