"""The one record that every reader yields and every later step reads."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Split = Literal["train", "val", "test"]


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
