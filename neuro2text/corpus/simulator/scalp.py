"""Scalp EEG with planted effects, for testing analyses. It is no model of a brain.

With every effect at 0, what is left still tempts an analysis: offsets that differ between people, and gains that drift
from trial to trial.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from scipy import fft

from neuro2text.corpus.readers.scalp import AUDIO_RATE
from neuro2text.io.config import Config

SPEECH = ("heard", "imagined", "overt")
LANGUAGE_CHANNELS = ("AF3", "F3", "F5", "FC3", "FC5", "T7", "C5", "TP7", "CP5", "P5")
MICROVOLTS, OFFSET_MICROVOLTS = 15.0, 40.0
DRIFT, DRIFT_CARRY_OVER = 0.1, 0.8  # SD of a channel's log gain, and its correlation between neighbouring trials
SOUND_SECONDS = 0.25  # of each phoneme


class ScalpConfig(Config):
    """An effect is an amplitude relative to the background's; 0 leaves it out."""

    people: int = Field(default=3, ge=1, le=99)
    repeats: int | None = Field(default=None, ge=3)  # of each prompt; by default, as in the release
    seconds: float = Field(default=5.0, ge=1, le=5)  # of the long phases of FEIS and KaraOne
    word: NonNegativeFloat = 0.5  # each phoneme's own pattern over the scalp, at 13-30 Hz, during speech
    speech: NonNegativeFloat = 0.5  # 20-45 Hz power over the left hemisphere, during speech
    identity: NonNegativeFloat = 0.5  # each person's own spectral peaks, in every phase
    locking: NonNegativeFloat = 0.5  # one 8-13 Hz rhythm in all language channels, during speech
    seed: NonNegativeInt = 0


def _generator(*keys: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


class Person:
    def __init__(self, config: ScalpConfig, number: int, channels: Sequence[str], rate: float) -> None:
        self.config, self.rate, self.count = config, rate, len(channels)
        self.generator = _generator(config.seed, number)
        # Neighbours share their background, alike in everyone: only the planted effect tells people apart.
        mixing = np.eye(self.count) + _generator("cap").normal(0, 0.5 / np.sqrt(self.count), (self.count, self.count))
        self.mixing = (mixing / np.linalg.norm(mixing, axis=0)).astype(np.float32)
        self.left = np.array([name[-1] in "13579" for name in channels])
        self.language = np.array([name.upper() in LANGUAGE_CHANNELS for name in channels])
        self.offsets = self.generator.normal(0, OFFSET_MICROVOLTS, self.count)
        self.peaks = self.generator.uniform([6, 32], [28, 45]), self.generator.uniform(0, 1.7, (2, self.count))
        self.drift = np.zeros(self.count)

    def next_trial(self, new_run: bool) -> None:
        kept = 0 if new_run else DRIFT_CARRY_OVER
        self.drift = kept * self.drift + np.sqrt(1 - kept**2) * self.generator.normal(0, DRIFT, self.count)

    def _noise(self, samples: int, sources: int, band: tuple[float, float] | None = None) -> np.ndarray:
        """(samples, sources) of unit variance: flat within `band`, or else with power that falls as 1/f."""
        length = fft.next_fast_len(max(samples, round(self.rate)), real=True)
        hertz = fft.rfftfreq(length, 1 / self.rate)
        shape = ((hertz >= band[0]) & (hertz <= band[1])) if band else 1 / np.sqrt(hertz + 1)
        shape = (shape / np.sqrt(np.mean(shape**2))).astype(np.float32)
        white = self.generator.standard_normal((sources, length), dtype=np.float32)
        return fft.irfft(fft.rfft(white) * shape, length)[:, :samples].T

    def phase(self, condition: str, phonemes: Sequence[str], samples: int) -> np.ndarray:
        """(samples, channels) in microvolts."""
        config, signal = self.config, self._noise(samples, self.count) @ self.mixing
        for hertz, pattern in zip(*self.peaks, strict=True):
            signal += config.identity * self._noise(samples, 1, (hertz - 2, hertz + 2)) * pattern
        if condition in SPEECH:
            signal[:, self.left] += config.speech * self._noise(samples, self.left.sum(), (20, 45))
            signal[:, self.language] += config.locking * self._noise(samples, 1, (8, 13))
            patterns = np.array([_generator(phoneme).standard_normal(self.count) for phoneme in phonemes])
            in_turn = patterns[np.arange(samples) * len(phonemes) // samples]
            signal += config.word * self._noise(samples, 1, (13, 30)) * in_turn
        return (signal * MICROVOLTS * np.exp(self.drift) + self.offsets).astype(np.float32)


def sound(phonemes: Sequence[str], seconds: float = 1.0) -> np.ndarray:
    """A buzz with two resonances of its own for each phoneme, between silences."""
    times, harmonics = np.arange(round(SOUND_SECONDS * AUDIO_RATE)) / AUDIO_RATE, np.arange(120, 7000, 120)
    waves = np.sin(2 * np.pi * harmonics[:, None] * times)
    parts = []
    for phoneme in phonemes:
        resonances = _generator(phoneme).uniform([250, 1200], [1200, 5000])
        gains = (1 / (1 + ((harmonics[:, None] - resonances) / 150) ** 2)).sum(1)
        parts.append(0.5 * gains @ waves / gains.sum())
    spoken = np.concatenate(parts)
    silence = max(round(seconds * AUDIO_RATE) - len(spoken), 0)
    padded = np.pad(spoken, (silence // 2, silence - silence // 2))
    return padded + _generator("room").normal(0, 1e-3, len(padded))
