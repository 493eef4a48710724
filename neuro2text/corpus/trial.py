"""The one record that every reader yields and every later step reads."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Split = Literal["train", "val", "test"]
RAW_RATE = 100.0  # anything faster is taken to be voltage, and anything else to be binned features
_SPLIT_NAMES = {"training": "train", "dev": "val", "valid": "val", "validation": "val", "testing": "test"}


def split_name(cell: str) -> str:
    """Maps the usual names of the splits onto ours."""
    return _SPLIT_NAMES.get(cell.lower(), cell.lower())


@dataclass(frozen=True, eq=False)
class Trial:
    id: str
    features: np.ndarray  # (frames, channels) float32
    rate: float  # frames a second
    start: float = 0.0  # seconds into the recording
    text: str | None = None  # as prompted; None where the labels are withheld
    phonemes: tuple[str, ...] | None = None  # SIL after every word
    subject: str = ""
    session: str = ""
    block: str = ""
    condition: str = ""
    split: Split = "train"
    audio: np.ndarray | None = None  # (samples,) float32
    audio_rate: float | None = None
    audio_offset: float = 0.0  # seconds from the first frame to the first sample
