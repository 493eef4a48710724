"""What the pipeline reports. Times are seconds of signal since it was made."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Step:
    """One encoder step of the sentence under way."""

    time: float
    words: list[str]  # finished so far
    stable: int  # how many of them the search can no longer revise
    signal: np.ndarray  # (frames, channels) that it read
    log_probs: np.ndarray  # (frames, tokens); there are none while the look-ahead fills
    mel: np.ndarray | None  # (frames, bands), from a model with a voice
    seconds: float  # that it took, without the vocoder


@dataclass(frozen=True)
class Sentence:
    """What offline decoding gives for the signal from `start` to `end`. The text may be empty."""

    text: str
    start: float
    end: float
    cause: str  # of its end: marker, silence, detector, length, stall or end
    id: str | None = None  # of a replayed trial


@dataclass(frozen=True, eq=False)
class Sound:
    samples: np.ndarray  # float32, following on from the last ones
    rate: int  # samples a second


@dataclass(frozen=True)
class Notice:
    """News of a fault in the signal. It never holds the person's words."""

    text: str
    lasting: bool = False  # until the next notice


Event = Step | Sentence | Sound | Notice
