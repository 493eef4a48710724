"""Finding what is wrong with a signal, so that it can be reported while decoding goes on."""

from collections.abc import Callable

import numpy as np

from neuro2text.live.events import Notice

LARGEST = 1e12  # beyond this, sums of squares in the network could overflow
MEAN_SECONDS = 5.0
CLEAN_SECONDS = 1.0  # without a bad value, before a fault counts as over
WINDOW_SECONDS = 0.5
LEAST_GAP_SECONDS = 0.01  # less is within the jitter of an amplifier's clock


class Repair:
    """Replaces NaN and infinite values with their channel's recent mean, which says the least."""

    def __init__(self, mean: np.ndarray, rate: float, report: Callable[[Notice], None]) -> None:
        self._mean, self._rate, self._report = mean.astype(np.float32), rate, report
        self._frames = self._replaced = self._last_bad = 0

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        self._frames += len(signal)
        if not (good := np.abs(signal) < LARGEST).all():
            if not self._replaced:
                channels = f"{(~good.all(0)).sum()} of {len(self._mean)} channels"
                self._report(Notice(f"NaN or infinite values in {channels}; using their recent means", lasting=True))
            self._replaced, self._last_bad = self._replaced + (~good).sum(), self._frames
            signal = np.where(good, signal, self._mean)
        elif self._replaced and self._frames - self._last_bad >= CLEAN_SECONDS * self._rate:
            self._report(Notice(f"The signal is clean again; {self._replaced:,} values were replaced"))
            self._replaced = 0
        share = min(len(signal) / min(self._frames, MEAN_SECONDS * self._rate), 1)
        self._mean += np.float32(share) * (signal.mean(0) - self._mean)
        return signal


class Gaps:
    """Finds dropped samples from time stamps. A late sample is followed by early ones; after a loss, all stay late."""

    def __init__(self, rate: float) -> None:
        self._rate, self._window = rate, max(round(WINDOW_SECONDS * rate), 2)
        self._stamps = np.zeros(0)

    def dropped(self, stamps: np.ndarray) -> int:
        """How many samples are newly known to be missing, which is up to two windows after the loss."""
        self._stamps, missing = np.concatenate([self._stamps, stamps]), 0
        while len(pair := self._stamps[: 2 * self._window]) == 2 * self._window:
            before, after = (pair - np.arange(len(pair)) / self._rate).reshape(2, -1).min(1)  # the least lateness
            if after - before > max(0.75 / self._rate, LEAST_GAP_SECONDS) and np.diff(pair).max() > 1.5 / self._rate:
                missing += round((after - before) * self._rate)
            self._stamps = self._stamps[self._window :]
        return missing
