"""Filters for raw signals, which are (samples, channels). A filter is an array of second-order sections."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import signal as dsp

MAINS = (50.0, 60.0)
NOTCH_WIDTH = 7.0  # Hz; wide enough for hum that wanders in frequency and swells with movement
HIGHEST_NOTCH = 500.0
ALIASED_HARMONICS, LOWEST_ALIAS = 5, 20.0
PEAK = np.log(3.0)  # of a line's power over its neighbours'
SEGMENT_SECONDS = 1.0


def band_pass(low: float, high: float, rate: float, order: int = 2) -> np.ndarray:
    """Butterworth. A band that reaches the Nyquist frequency is a high-pass."""
    if high >= rate / 2:
        return dsp.butter(order, low, "highpass", fs=rate, output="sos")
    return dsp.butter(order, (low, high), "bandpass", fs=rate, output="sos")


def notch(frequencies: Sequence[float], rate: float) -> np.ndarray:
    """Two notches at each frequency. A Butterworth band-stop would miss one that lies near half the rate."""
    below = (min(frequency, 0.499 * rate) for frequency in frequencies)
    sections = [np.concatenate(dsp.iirnotch(frequency, frequency / NOTCH_WIDTH, rate)) for frequency in below]
    return np.array(2 * sections if sections else [[1.0, 0, 0, 1, 0, 0]])


def hum_frequencies(signals: Iterable[np.ndarray], rate: float) -> tuple[float, ...]:
    """The mains frequency with its harmonics, and those aliases of them that show. Both mains where neither does."""
    length = round(SEGMENT_SECONDS * rate)
    spectra = [
        dsp.welch(signal, nperseg=min(length, len(signal)), nfft=length, detrend="linear", axis=0)[1]
        for signal in (np.asarray(signal, np.float64) for signal in signals)
    ]
    spectrum = np.log(np.mean(spectra, axis=0) + np.finfo(float).tiny)  # (frequencies, channels)
    frequencies = np.fft.rfftfreq(length, 1 / rate)

    def folded(frequency: float) -> float:
        return abs(frequency - rate * round(frequency / rate))

    def height(frequency: float) -> float:
        distance = np.abs(frequencies - folded(frequency))
        around = np.median(spectrum[(distance > 2.5) & (distance < 8)], axis=0)
        return float(np.quantile(spectrum[distance.argmin()] - around, 0.9))

    mains = max(MAINS, key=height)
    if height(mains) <= PEAK:
        return tuple(one * harmonic for harmonic in (1, 2) for one in MAINS if one * harmonic < rate / 2)
    harmonics = (mains * np.arange(1, ALIASED_HARMONICS + 1)).tolist()
    aliases = {folded(one) for one in harmonics if folded(one) > LOWEST_ALIAS and height(one) > PEAK}
    return tuple(sorted(aliases.union(np.arange(mains, min(rate / 2, HIGHEST_NOTCH), mains).tolist())))


def zero_phase(signal: np.ndarray, sections: np.ndarray) -> np.ndarray:
    """Forwards and backwards: no delay, and so for offline analysis only."""
    centred = signal - signal.mean(0, dtype=np.float64)
    return dsp.sosfiltfilt(sections, centred, axis=0, padlen=len(signal) - 1).astype(np.float32)


class CausalFilter:
    """Gives the same output however the signal is cut into chunks, which are (channels, samples)."""

    def __init__(self, sections: np.ndarray, channels: int) -> None:
        self.sections, self.state = sections, np.zeros((len(sections), channels, 2))

    def push(self, chunk: np.ndarray) -> np.ndarray:
        output, self.state = dsp.sosfilt(self.sections, chunk, zi=self.state)
        return output
