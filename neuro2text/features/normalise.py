"""Z-scoring with each session's stored statistics, or with running ones. Neither needs any look-ahead."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from neuro2text.features.sessions import session_rows

LIMIT = 10.0  # standard deviations; larger values are artefacts
PRIOR_FRAMES = 100  # weight of the earlier estimate, so that a short session cannot get a wild one


class Moments:
    """Running mean and variance of each channel."""

    def __init__(self, signals: Iterable[np.ndarray] = ()) -> None:
        self.frames, self.mean, self.variance = 0, np.zeros(1), np.zeros(1)
        for signal in signals:
            self.add(signal)

    def add(self, signal: np.ndarray) -> None:
        centred = signal - signal[0]  # keeps float32 exact under a large offset
        mean = centred.mean(0).astype(np.float64)
        variance = (np.einsum("tc,tc->c", centred, centred) / len(signal) - mean**2).clip(min=0)
        self.frames += len(signal)
        share, step = len(signal) / self.frames, mean + signal[0] - self.mean
        self.mean = self.mean + share * step
        self.variance = (1 - share) * (self.variance + share * step**2) + share * variance


class RunningZScore:
    """The causal stand-in for z-scoring each block of a recording: older frames fade over about `frames`."""

    def __init__(self, frames: int) -> None:
        self._frames, self._moments = frames, Moments()

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        if not len(signal):
            return signal
        moments = self._moments
        moments.frames = min(moments.frames, self._frames)
        moments.add(signal)
        gain = np.divide(1, np.sqrt(moments.variance), np.zeros(signal.shape[1]), where=moments.variance > 0)
        return ((signal - moments.mean) * gain).clip(-LIMIT, LIMIT).astype(np.float32)


class Normaliser(nn.Module):
    session_mean: Tensor
    session_sd: Tensor

    def __init__(self, sessions: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("session_mean", torch.zeros(sessions, 1, channels))
        self.register_buffer("session_sd", torch.ones(sessions, 1, channels))

    def fit(self, sessions: list[Moments]) -> None:
        typical = np.average([part.variance for part in sessions], 0, [part.frames for part in sessions])
        self.session_sd[:] = torch.from_numpy(np.sqrt(typical))
        for index, moments in enumerate(sessions):
            self.fit_session(index, moments)

    def fit_session(self, index: int, moments: Moments) -> None:
        prior = self.session_sd[index, 0].double().cpu().numpy() ** 2
        variance = (moments.frames * moments.variance + PRIOR_FRAMES * prior) / (moments.frames + PRIOR_FRAMES)
        self.session_mean[index] = torch.from_numpy(moments.mean)
        self.session_sd[index] = torch.from_numpy(np.sqrt(variance))

    def forward(self, signal: Tensor, sessions: Tensor) -> Tensor:
        """A channel that was flat throughout training stays silent."""
        sd = session_rows(self.session_sd, sessions)
        gain = torch.where(sd > 0, 1 / sd, 0)
        return (signal - session_rows(self.session_mean, sessions)).mul_(gain).clamp_(-LIMIT, LIMIT)
