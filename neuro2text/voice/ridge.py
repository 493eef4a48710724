"""The linear baseline: ridge regression from the signal's nearby frames to each mel frame."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuro2text.io.progress import progress

LAG_SECONDS = 0.2  # each way
PENALTIES = (1e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 10.0)  # of the mean channel's variance
MOST_CHANNELS = 512  # more are cut to their principal components, since the cost grows with the cube
JOINED_TRIALS = 100
Pair = tuple[np.ndarray, np.ndarray]  # a trial's (frames, channels) signal and (frames, values) target


class Ridge:
    """The penalty is the one with the least squared error on `val`. Signals should be z-scored."""

    def __init__(self, train: Iterable[Pair], val: Sequence[Pair], rate: float) -> None:
        self._reach = round(LAG_SECONDS * rate)
        lagged, cross = self._moments(train)
        taps = len(lagged)
        self._axes = torch.linalg.eigh(lagged[0]).eigenvectors[:, -MOST_CHANNELS:]
        lagged, cross = self._axes.T @ lagged @ self._axes, (self._axes.T @ cross).flatten(0, 1)
        # The covariance of two taps depends only on how far apart they are.
        rows = [[lagged[b - a] if b >= a else lagged[a - b].T for b in range(taps)] for a in range(taps)]
        covariance, errors = torch.cat([torch.cat(row, 1) for row in rows]), {}
        variances, solutions = covariance.diagonal().clone(), {}
        for penalty in progress(PENALTIES, "ridge regression", unit="penalty"):
            covariance.diagonal().copy_(variances + penalty * variances.mean() + 1e-12)
            weights = torch.cholesky_solve(cross, torch.linalg.cholesky(covariance))
            self._filters = solutions[penalty] = (self._axes @ weights.view(taps, -1, cross.shape[1])).permute(2, 1, 0)
            errors[penalty] = sum(np.square(self(signal) - target).sum() for signal, target in val)
        self.penalty = min(errors, key=errors.__getitem__)
        self._filters = solutions[self.penalty]

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        centred = (torch.tensor(signal) - self._signal_mean).T
        return (functional.conv1d(centred, self._filters, padding=self._reach).T + self._target_mean).numpy()

    def _moments(self, train: Iterable[Pair]) -> tuple[Tensor, Tensor]:
        """(taps, channels, channels) covariances by lag, and each tap's (taps, channels, values) with the target.

        Trials are joined end to end, as in a continuous recording.
        """
        taps, frames, pairs = 2 * self._reach + 1, 0, iter(train)
        lagged = cross = signal_sum = target_sum = torch.zeros(())
        while group := list(islice(pairs, JOINED_TRIALS)):
            signal, target = (torch.from_numpy(np.concatenate(part)) for part in zip(*group, strict=True))
            if not frames:  # near enough to the means for float32; the rest is taken off below
                origins = signal.mean(0), target.mean(0)
            signal, target, length = signal - origins[0], target - origins[1], len(signal)
            padded = functional.pad(signal, (0, 0, self._reach, 2 * self._reach))
            lagged = lagged + torch.stack([signal.T @ padded[self._reach + lag :][:length] for lag in range(taps)])
            cross = cross + torch.stack([padded[tap:][:length].T @ target for tap in range(taps)])
            frames, signal_sum, target_sum = frames + length, signal_sum + signal.sum(0), target_sum + target.sum(0)
        signal_mean, target_mean = signal_sum / frames, target_sum / frames
        self._signal_mean, self._target_mean = origins[0] + signal_mean, origins[1] + target_mean
        return lagged / frames - signal_mean.outer(signal_mean), cross / frames - signal_mean.outer(target_mean)
