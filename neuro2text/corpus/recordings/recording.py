"""A continuous recording, whichever file it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from neuro2text.corpus.recordings.channels import marker_columns
from neuro2text.errors import InputError, reading

MOST_CHANNELS = 4096
END_SLACK = 0.05  # seconds by which a rounded end time may pass the last sample
CLOCK_SPAN = 32  # samples over which the jitter of time stamps is averaged
COMMON_RATES = (125, 128, 200, 250, 256, 500, 512, 1000, 1024, 2000, 2048)


class Event(NamedTuple):
    onset: float  # seconds from the first sample
    duration: float  # 0 for a point in time
    text: str


@dataclass(frozen=True)
class Recording:
    path: Path
    rate: float  # samples a second
    samples: int
    channels: tuple[str, ...]  # signals only; numbered from 0 where the file has no names
    read: Callable[[int, int], np.ndarray]  # from one sample up to another, as (samples, channels)
    events: Sequence[Event] = ()
    unit: str = ""  # of every channel, where known
    left_out: tuple[str, ...] = ()  # markers, clocks and other columns that are not signals

    @classmethod
    def of(cls, path: Path, array: np.ndarray, rate: float, channels: Sequence[str] = ()) -> Self:
        names = tuple(channels) or tuple(map(str, range(array.shape[1])))
        return cls(path, rate, len(array), names, lambda first, last: array[first:last])

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    def signal(self, start: float = 0.0, end: float | None = None) -> np.ndarray:
        """(samples, channels) float32 between two times in seconds. Unnamed marker columns are zeroed."""
        end = self.seconds if end is None else end
        if not 0 <= start < end <= self.seconds + END_SLACK:
            hint = "; give times in seconds, not samples or milliseconds" * (end > 2 * self.seconds)
            raise InputError(f"{self.path}: {start:g} to {end:g} s is not a stretch of its {self.seconds:g} s{hint}")
        first = round(start * self.rate)  # the length is rounded apart, so that equal durations give equal lengths
        with reading(self.path, "a recording"), np.errstate(over="ignore"):
            signal = np.array(self.read(first, min(first + round((end - start) * self.rate), self.samples)), np.float32)
        signal[:, marker_columns(signal, self.rate)] = 0
        return signal

    def pick(self, names: Sequence[str]) -> Self:
        """These channels, in this order. Letter case does not matter."""
        if tuple(names) == self.channels:
            return self
        position = {name.lower(): index for index, name in enumerate(self.channels)}
        if missing := [name for name in names if name.lower() not in position]:
            shown = ", ".join(self.channels[:8]) + ", ..." * (len(self.channels) > 8)
            raise InputError(f"{self.path}: it has no channel {missing[0]!r}; its {len(self.channels)} are {shown}")
        return self.take([position[name.lower()] for name in names])

    def take(self, columns: Sequence[int]) -> Self:
        kept, read = list(columns), self.read
        dropped = tuple(name for index, name in enumerate(self.channels) if index not in kept)
        return replace(
            self,
            channels=tuple(self.channels[index] for index in kept),
            read=lambda first, last: read(first, last)[:, kept],
            left_out=self.left_out + dropped,
        )

    def matching(self, channels: Sequence[str], owner: str) -> Self:
        """The same channels as `owner` has: by name, or by position where either side has no names."""
        if not any(all(name.isdigit() for name in names) for names in (channels, self.channels)):
            return self.pick(channels)
        if len(self.channels) != len(channels):
            hint = "; it looks transposed" * (self.samples == len(channels))
            raise InputError(
                f"{self.path}: it has {len(self.channels)} channels, and {owner} has {len(channels)}{hint}"
            )
        return self


class Rate(NamedTuple):
    given: float | None  # by the user, which the file must not contradict
    default: float | None  # where neither states one

    def of(self, path: Path, stated: float | None) -> float:
        if stated and self.given and abs(stated / self.given - 1) > 0.01:
            raise InputError(f"{path}: the file says that its rate is {stated:g} Hz, not {self.given:g}")
        if not (rate := stated or self.given or self.default):
            raise InputError(f"{path}: the file does not state its rate; give it in a rate column, or with --rate")
        if not 0 < rate < np.inf:
            raise InputError(f"{path}: its rate cannot be {rate:g} Hz")
        return float(rate)


def clock_rate(seconds: np.ndarray) -> float | None:
    """Samples a second, from their times. Jitter and pauses are ignored, and a nearly usual rate is rounded."""
    span = min(len(seconds) // 20 + 1, CLOCK_SPAN)
    steps = (seconds[span:] - seconds[:-span]) / span
    steps = steps[np.isfinite(steps)]
    if not len(steps) or not (usual := np.quantile(steps, 0.5, method="lower")) > 0:
        return None
    if (steady := abs(steps / usual - 1) < 0.2).mean() < 0.6:  # stamped on arrival, in bursts
        return None
    rate = float(1 / steps[steady].mean())
    for nominal, slack in (*((common, 0.01) for common in COMMON_RATES), (round(rate), 0.002)):
        if abs(nominal / rate - 1) < slack:
            return float(nominal)
    return rate
