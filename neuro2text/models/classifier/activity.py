"""A raw trial's power and waves over time, and the gains that make one day's comparable with another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError
from neuro2text.features.raw import SMALLEST_POWER, RawStream
from neuro2text.features.raw_config import RawSpec
from neuro2text.models.model import check_trial

LEVEL_SECONDS = 0.1  # SD of the smoothing under which a trial's levels are read
REST, EFFORT = 0.3, 0.93  # the quantiles of power over time that stand for each
PRIOR_TRIALS = 2
LONGEST_SECONDS = 60
GLITCH = 20  # times a channel's largest ordinary step between samples


@dataclass(frozen=True)
class Activity:
    power: np.ndarray  # (frames, bands, channels)
    slow: np.ndarray  # (frames, channels)
    fast: np.ndarray  # (samples, channels): all bands but the lowest, which movement swamps
    rate: float  # frames a second

    @classmethod
    def of(cls, trial: Trial, raw: RawSpec) -> Self:
        check_trial(trial, raw)
        if len(signal := trial.features) > LONGEST_SECONDS * raw.rate:
            raise InputError(f"trial {trial.id}: a classifier reads one phrase a trial, of {LONGEST_SECONDS} s at most")
        recorded = np.flatnonzero(signal.any(1))  # padding with zeros would be a huge step from the offset
        if len(recorded) >= raw.hop:
            signal = signal[recorded[0] : recorded[-1] + 1]
        stream = RawStream(raw)
        filtered = stream.filtered(_without_glitches(signal), last=True)
        frames = stream.frames(filtered).astype(np.float64).reshape(-1, len(filtered), len(raw.channels))
        fast = filtered[min(1, len(raw.bands) - 1) : -1].sum(0).T.astype(np.float32)
        return cls(np.exp(frames[:, :-1]), frames[:, -1], fast, raw.frame_rate)

    def smooth(self, values: np.ndarray, seconds: float) -> np.ndarray:
        return gaussian_filter1d(values, seconds * self.rate, axis=0, truncate=3)

    def levels(self) -> np.ndarray:
        """Log power at rest and at effort, as (2, bands + 1, channels). The slow wave comes last."""
        power = np.concatenate([self.power, self.slow[:, None] ** 2], axis=1)
        ranked = np.sort(self.smooth(power, LEVEL_SECONDS), axis=0)
        return np.log(ranked[[int(REST * len(ranked)), int(EFFORT * len(ranked))]] + SMALLEST_POWER)

    def scaled(self, gains: np.ndarray) -> Self:
        """`gains` is log power, as (bands + 1, channels)."""
        fast = np.exp(-gains[min(1, len(gains) - 2) : -1].mean(0) / 2).astype(np.float32)
        return type(self)(
            self.power / np.exp(gains[:-1]), self.slow / np.exp(gains[-1] / 2), self.fast * fast, self.rate
        )


def _without_glitches(signal: np.ndarray) -> np.ndarray:
    """A sample or two that a wireless link garbled would ring through the filters like a word."""
    steps = np.abs(np.diff(signal.T, prepend=signal.T[:, :1]))
    limits = GLITCH * np.quantile(steps, 0.98, axis=1)
    if not (steps.max(1) > limits).any():
        return signal
    middle = median_filter(signal, (5, 1), mode="mirror")
    return np.where(np.abs(signal - middle) > limits, middle, signal)


def session_gains(levels: Sequence[np.ndarray], usual_rise: np.ndarray) -> np.ndarray:
    """A session's level at effort. In a few trials that depends on the word, so there the level at rest counts more."""
    rest, effort = np.median(levels, axis=0)
    return effort + (rest + usual_rise - effort) * PRIOR_TRIALS / (PRIOR_TRIALS + len(levels))
