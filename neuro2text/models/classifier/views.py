"""Several descriptions of a trial, each of a fixed size. They fail in different ways, so they are scored apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch.nn import functional

from neuro2text.features.covariances import logarithms
from neuro2text.models.classifier.activity import REST, Activity

CLOCK_BINS, WORD_BINS, COVARIANCE_BINS = 16, 8, 4
AROUND_WORD = np.linspace(-0.7, 0.7, 15)  # seconds from its middle
WORD_REACH = 0.9  # seconds from the strongest activity, beyond which activity is something else
PRIOR_BINS = 50
MOST_AXES = 24  # of a covariance
KERNELS, KERNEL_TAPS, KERNEL_INPUTS = 288, 7, 4  # for each step size; the mean number of inputs that one reads
KERNEL_STEPS = (0.04, 0.06, 0.1, 0.16)  # seconds
FLAT = 1e-4  # of a channel's power at effort, or of a spread; anything less is a dead or railed channel


@dataclass(frozen=True)
class Viewer:
    """What is learned without labels from the training trials. Activities come already scaled by their gains."""

    effort_weights: np.ndarray  # (bands * channels,): from log power to one measure of effort
    timing_prior: np.ndarray  # (PRIOR_BINS,): where in a trial the word usually is
    whitening: np.ndarray  # (channels, axes)
    kernels: np.ndarray  # (steps, KERNELS, 2 * channels, KERNEL_TAPS)

    @classmethod
    def fit(cls, trials: Sequence[Activity], seed: int) -> Self:
        weights = _effort_weights(trials)
        peaks = [trial.smooth(_effort(trial, weights), 0.25).argmax() / len(trial.power) for trial in trials]
        density = gaussian_filter1d(np.histogram(peaks, PRIOR_BINS, (0, 1))[0].astype(float), PRIOR_BINS / 15)
        covariance = np.mean([trial.fast.T @ trial.fast / len(trial.fast) for trial in trials], axis=0, dtype=float)
        variances, axes = (part[..., -MOST_AXES:] for part in np.linalg.eigh(covariance))
        whitening = axes / np.sqrt(variances.clip(min=0) + FLAT * variances[-1] + 1e-30)
        series = np.concatenate([_series(trial) for trial in trials])
        sd = series.std(0)
        gains = np.where(sd > FLAT, 1 / sd.clip(min=FLAT), 0)  # a channel that was dead in training stays out
        return cls(weights, (density / density.max() + 0.02) ** 0.15, whitening, _random_kernels(gains, seed))

    def views(self, trial: Activity) -> list[np.ndarray]:
        frames = len(trial.power)
        seconds = np.arange(frames) / trial.rate
        active, word = self._locate(trial)
        progress = word.cumsum() - word / 2  # from 0 to 1 through the word, however fast it is said
        # Each is (bins, frames).
        on_clock = _bins((np.arange(frames) + 0.5) / frames, CLOCK_BINS)
        around_word = _bumps(seconds - word @ seconds, AROUND_WORD, 0.06)
        through_word = _bins(progress, WORD_BINS) * word
        power, found = trial.power.reshape(frames, -1), []
        for weights in map(_normalised, (on_clock, around_word, through_word)):
            found += [np.log(weights @ power + FLAT), np.arcsinh(2 * weights @ trial.slow)]
        found.append(self._covariances(trial, _normalised(_bins(progress, COVARIANCE_BINS) * word)))
        found.append(self._covariances(trial, _normalised(active[None])))
        found.append(self._matches(trial))
        return [view.ravel().astype(np.float32) for view in found]

    def _locate(self, trial: Activity) -> tuple[np.ndarray, np.ndarray]:
        """How active each frame is, and each frame's share of the word."""
        effort = _effort(trial, self.effort_weights)
        broad, places = trial.smooth(effort, 0.25), np.arange(len(effort))
        peak = (broad * self.timing_prior[places * PRIOR_BINS // len(effort)]).argmax()
        active = np.clip((effort / max(broad[peak], FLAT) - 0.3) / 0.4, 0, 1) + 1e-6
        word = active * np.exp(-(((places - peak) / trial.rate / WORD_REACH) ** 4))
        return active, word / word.sum()

    def _covariances(self, trial: Activity, weights: np.ndarray) -> np.ndarray:
        """Which electrodes share a source tells muscles apart. The matrix logarithm makes that nearly linear."""
        white = trial.fast @ self.whitening  # (samples, axes)
        hop = len(white) // weights.shape[1]
        return logarithms((white.T * weights.repeat(hop, axis=1)[:, None] / hop) @ white, 1e-3)  # (bins, entries)

    def _matches(self, trial: Activity) -> np.ndarray:
        """The extremes of random convolutions, as in ROCKET. They need no guess of where the word is."""
        series, found = torch.from_numpy(_series(trial).T.astype(np.float32))[None], list[torch.Tensor]()
        for kernels, seconds in zip(torch.from_numpy(self.kernels), KERNEL_STEPS, strict=True):
            coarse = functional.adaptive_avg_pool1d(series, max(round(series.shape[2] / trial.rate / seconds), 1))
            found += torch.aminmax(functional.conv1d(coarse, kernels, padding=KERNEL_TAPS // 2)[0], dim=1)
        return torch.cat(found).numpy()


def _log_power(trial: Activity) -> np.ndarray:
    return np.log(trial.power.reshape(len(trial.power), -1) + FLAT)


def _effort(trial: Activity, weights: np.ndarray) -> np.ndarray:
    effort = trial.smooth(_log_power(trial) @ weights, 0.06)
    return effort - np.sort(effort)[int(REST * len(effort))]


def _effort_weights(trials: Sequence[Activity]) -> np.ndarray:
    """The first principal component of how power moves within a trial, signed so that brief events point up."""
    smooth = [trial.smooth(_log_power(trial), 0.1)[:: max(round(0.1 * trial.rate), 1)] for trial in trials]
    changes = np.concatenate([levels - levels.mean(0) for levels in smooth])
    gains = np.where((sd := changes.std(0)) > FLAT, 1 / sd.clip(min=FLAT), 0)
    weights = np.linalg.eigh((changes * gains).T @ (changes * gains))[1][:, -1] * gains
    return weights if ((changes @ weights) ** 3).sum() >= 0 else -weights


def _series(trial: Activity) -> np.ndarray:
    """Each channel's envelope and slow wave, compressed, as (frames, 2 * channels)."""
    envelope = np.sqrt(trial.smooth(trial.power[:, min(1, trial.power.shape[1] - 1) :].mean(1), 0.03))
    series = np.concatenate([np.log1p(2 * envelope), np.arcsinh(2 * trial.slow)], axis=1)
    return series - np.median(series, axis=0)


def _random_kernels(gains: np.ndarray, seed: int) -> np.ndarray:
    generator, shape = np.random.default_rng(seed), (len(KERNEL_STEPS), KERNELS, len(gains))
    kernels = generator.normal(size=(*shape, KERNEL_TAPS))
    kernels -= kernels.mean(3, keepdims=True) * (generator.random((*shape[:2], 1, 1)) < 0.7)  # most see only change
    reads = generator.random(shape) < KERNEL_INPUTS / len(gains)
    return (kernels * (reads * gains)[..., None]).astype(np.float32)


def _bumps(places: np.ndarray, centres: np.ndarray, sd: float) -> np.ndarray:
    return np.exp(-0.5 * ((places - centres[:, None]) / sd) ** 2) + 1e-9


def _bins(shares: np.ndarray, count: int) -> np.ndarray:
    return _bumps(shares, (np.arange(count) + 0.5) / count, 0.5 / count)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(1, keepdims=True)
