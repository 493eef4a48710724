"""The log-mel spectrogram, as SpeechBrain's HiFi-GANs were trained on it."""

from collections.abc import Sequence
from functools import cache
from typing import Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator
from torch import Tensor

from neuro2text.io.audio import resample
from neuro2text.io.config import Config

FLOOR = 1e-5


class MelDefinition(Config):
    """ln(max(magnitude, 1e-5)) on Slaney's scale and norm. Frame j has a Hann window centred on sample j * hop."""

    sample_rate: int = Field(default=16000, ge=4000, le=96000)
    n_fft: int = Field(default=1024, ge=64, le=8192)
    window: int = Field(default=1024, ge=64)
    hop: int = Field(default=256, ge=16)
    bands: int = Field(default=80, ge=25, le=256)
    f_min: NonNegativeFloat = 0.0
    f_max: PositiveFloat = 8000.0

    @model_validator(mode="after")
    def _can_be_inverted(self) -> Self:
        if not 2 * self.hop <= self.window <= self.n_fft:
            raise ValueError("window must be at least two hops, and at most n_fft")
        if not self.f_min < self.f_max <= self.sample_rate / 2:
            raise ValueError("f_max must be above f_min, and at most half of sample_rate")
        return self

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / self.hop


@cache
def filterbank(definition: MelDefinition) -> Tensor:
    """(frequencies, bands)."""
    from torchaudio.functional import melscale_fbanks

    limits = definition.f_min, definition.f_max
    return melscale_fbanks(
        definition.n_fft // 2 + 1, *limits, definition.bands, definition.sample_rate, "slaney", "slaney"
    )


def log_mel(audio: np.ndarray, rate: float, definition: MelDefinition) -> np.ndarray:
    """(frames, bands), with one frame for each hop that the audio starts."""
    samples = resample(audio, rate, definition.sample_rate)
    frames = max(-(-len(samples) // definition.hop), 1)
    padded = torch.from_numpy(np.pad(samples, (0, max(definition.n_fft - len(samples), 0))))
    window = torch.hann_window(definition.window)
    spectrum = torch.stft(padded, definition.n_fft, definition.hop, definition.window, window, return_complex=True)
    return (spectrum[:, :frames].abs().T @ filterbank(definition)).clamp(min=FLOOR).log().numpy()


def floored(mel: np.ndarray, level: float) -> np.ndarray:
    """As if over a steady noise of that log magnitude."""
    return np.logaddexp(mel, np.float32(level))


def loud_level(mels: Sequence[np.ndarray]) -> float:
    return float(np.median([mel.max() for mel in mels]))


def frames_at(frames: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolates (frames, values) at fractional frame numbers. Beyond an end, the end frame repeats."""
    positions = positions.clip(0, len(frames) - 1)
    before = positions.astype(int)
    share = (positions - before)[:, None].astype(np.float32)
    return (1 - share) * frames[before] + share * frames[(before + 1).clip(max=len(frames) - 1)]
