"""What the model hears: a six-channel auditory spectrogram and the slow amplitude modulation, one sample per ms."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import gammatone, lfilter

from neuro2text.errors import InputError

AUDIO_RATE = 16000
RATE = 1000
SHORTEST_SECONDS = 0.1
INTEGRATION_MS = 8
# The published front end only ever uses its 128 filters in groups of four, so one filter stands for each group.
BAND_HZ = 440 * 2 ** ((np.arange(32) * 4 - 29.5) / 24)
CHANNEL_STARTS = [0, 5, 10, 15, 20, 25]
# The published precisions suit inputs of these sizes.
CHANNEL_MEANS = np.array([0.031, 0.060, 0.055, 0.031, 0.016, 0.016])
MODULATION_SD = 0.36

# fmt: off
BAND_WEIGHTS = np.array([
    -0.01163, 0.01344, -0.01215, -0.00070, -0.00721, 0.02654, 0.04966, 0.08585,
    0.10980, 0.11299, 0.11559, 0.07676, 0.10716, 0.09624, 0.05077, 0.06726,
    0.06720, 0.06792, 0.07901, 0.04251, -0.00115, -0.03073, -0.01883, -0.01564,
    0.00053, -0.01339, 0.02744, 0.02826, 0.03253, -0.04043, -0.06394, -0.04166,
])
# fmt: on
MODULATION_TAPS = np.array([-4.82216, 7.44132, -3.62153, 1.15933, -0.52249, 0.28087])
BLOCK_MS, SMOOTHING_MS = 10, 9


@cache
def _filters() -> list[tuple[np.ndarray, np.ndarray]]:
    return [gammatone(hz, "iir", fs=AUDIO_RATE) for hz in BAND_HZ]


def auditory_bands(audio: np.ndarray) -> np.ndarray:
    """Gammatone filters, half-wave rectified and integrated: 16 kHz audio to (32, ms), lowest band first."""
    if audio.ndim != 1 or not np.isfinite(audio).all():
        raise InputError(f"the audio must be one channel without NaN; its shape is {audio.shape}")
    if len(audio) < SHORTEST_SECONDS * AUDIO_RATE or not np.ptp(audio):
        raise InputError(f"the audio is silent, or shorter than {SHORTEST_SECONDS} s")
    return next(band_pieces([audio]))


def band_pieces(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same for audio that comes in pieces, which need not fit in memory together."""
    step, rest, offset = AUDIO_RATE // RATE, np.empty(0), None
    states, integrals = [np.zeros(len(poles) - 1) for _, poles in _filters()], np.zeros((len(BAND_HZ), 1))
    for piece in audio:
        samples = np.concatenate([rest, piece])
        samples, rest = np.split(samples, [len(samples) // step * step])
        if not len(samples):
            continue
        offset = samples.mean() if offset is None else offset
        samples, rectified = samples - offset, np.empty((len(BAND_HZ), len(samples) // step))
        for band, (numerator, denominator) in enumerate(_filters()):
            filtered, states[band] = lfilter(numerator, denominator, samples, zi=states[band])
            rectified[band] = np.maximum(filtered, 0).reshape(-1, step) @ np.ones(step)
        bands, integrals = lfilter([1], [1, -np.exp(-1 / INTEGRATION_MS)], rectified, zi=integrals)
        yield bands


def spectrogram(bands: np.ndarray) -> np.ndarray:
    """(ms, 6). Each channel is scaled to its published mean, because the filters are not the authors'."""
    channels = np.add.reduceat(bands, CHANNEL_STARTS).T
    if not channels.any(0).all():
        raise InputError("the audio is silent from its first syllable on")
    return channels * CHANNEL_MEANS / channels.mean(0)


def speech_envelope(bands: np.ndarray) -> np.ndarray:
    """(ms,), weighted towards the bands that carry vowels."""
    return np.asarray(sum(weight * band for weight, band in zip(BAND_WEIGHTS, bands, strict=True)))


def modulation(envelope: np.ndarray, rate: float) -> np.ndarray:
    """An envelope at any rate to the theta module's input, (ms,). It is positive while the envelope falls."""
    ms = np.arange(int(len(envelope) * RATE / rate))
    centres = ms[BLOCK_MS // 2 :: BLOCK_MS]
    averaged = uniform_filter1d(envelope, max(round(rate * BLOCK_MS / RATE), 1))
    blocks = np.interp(centres, np.arange(len(envelope)) * RATE / rate, averaged)
    slope = np.convolve(np.pad(blocks, (len(MODULATION_TAPS) - 1, 0), mode="edge"), MODULATION_TAPS, "valid")
    smooth = uniform_filter1d(np.interp(ms, centres, slope), SMOOTHING_MS)
    return smooth * MODULATION_SD / (smooth.std() or 1)
