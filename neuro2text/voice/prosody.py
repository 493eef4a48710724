"""Pitch and loudness, measured on the waveform."""

from typing import NamedTuple

import numpy as np

from neuro2text.io.audio import resample

RATE, FRAME = 16000, 640  # 40 ms
LOWEST_HZ, HIGHEST_HZ = 70, 400
PERIODIC = 0.8  # the least correlation of a voiced frame with itself one period later
RANGE_DB, VOICED_RANGE_DB = 60, 30  # below the loudest frame
MOST_SEMITONES = 8  # from the sentence's median; a larger jump is an octave error


class Prosody(NamedTuple):
    semitones: np.ndarray  # (frames,) above 100 Hz; NaN where unvoiced
    decibels: np.ndarray  # (frames,)


def prosody(audio: np.ndarray, rate: float, frame_rate: float = 100) -> Prosody:
    """Pitch by YIN, and the RMS level. Frame j is centred on j / frame_rate seconds."""
    import librosa

    samples, hop = np.pad(resample(audio, rate, RATE), FRAME // 2), round(RATE / frame_rate)
    hertz = librosa.yin(
        samples, fmin=LOWEST_HZ, fmax=HIGHEST_HZ, sr=RATE, frame_length=FRAME, hop_length=hop, center=False
    )
    frames = librosa.util.frame(samples, frame_length=FRAME, hop_length=hop, axis=0)
    decibels = 10 * np.log10(np.square(frames).mean(1) + 1e-12)
    overlap = np.arange(FRAME - RATE // LOWEST_HZ - 2)
    early, late = (
        frames[:, overlap],
        np.take_along_axis(frames, overlap + (RATE / hertz).round().astype(int)[:, None], 1),
    )
    periodic = (early * late).sum(1) > PERIODIC * np.sqrt(np.square(early).sum(1) * np.square(late).sum(1))
    voiced, semitones = periodic & (decibels > decibels.max() - VOICED_RANGE_DB), 12 * np.log2(hertz / 100)
    if voiced.any():
        voiced &= abs(semitones - np.median(semitones[voiced])) <= MOST_SEMITONES
    return Prosody(np.where(voiced, semitones, np.nan), decibels.clip(min=decibels.max() - RANGE_DB))
