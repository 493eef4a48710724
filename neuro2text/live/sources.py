"""Where a signal comes from. A source is an iterator of the items below; this file's source replays trials."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from neuro2text.corpus.trial import Trial
from neuro2text.live.events import Notice

CHUNK_SECONDS = 0.02


@dataclass(frozen=True, eq=False)
class Samples:
    values: np.ndarray  # (frames, channels)
    arrived: float  # by `time.perf_counter`


@dataclass(frozen=True)
class End:
    """Of a sentence."""

    cause: str
    arrived: float
    id: str | None = None


@dataclass(frozen=True)
class Session:
    name: str


@dataclass(frozen=True)
class Idle:
    """Nothing is waiting."""

    stalled: bool = False  # if so, the sender may be holding samples back


Item = Samples | End | Session | Idle | Notice


def replay(trials: Iterable[Trial], speed: float = 1.0, markers: bool = True) -> Iterator[Item]:
    """One trial after another, each chunk when it would have been recorded."""
    due, session = time.perf_counter(), None
    for trial in trials:
        if trial.session != session:
            yield End("end", time.perf_counter())
            yield Session(session := trial.session)
        frames = max(round(CHUNK_SECONDS * trial.rate), 1)
        for start in range(0, len(trial.features), frames):
            values = trial.features[start : start + frames]
            due = due + len(values) / trial.rate / speed if speed < np.inf else time.perf_counter()
            if time.perf_counter() < due and speed < np.inf:
                yield Idle()
                time.sleep(max(due - time.perf_counter(), 0))
            yield Samples(values, due)
        if markers:
            yield End("marker", due, trial.id)
