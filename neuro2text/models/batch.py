"""Trials as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Speech(NamedTuple):
    """One trial's regression target."""

    frames: np.ndarray  # (frames, values)
    places: np.ndarray  # (frames,) which of the trial's labels is sounding; -1 for none


class SpeechBatch(NamedTuple):
    frames: Tensor  # (batch, frames, values)
    places: Tensor  # (batch, frames)
    lengths: Tensor  # (batch,)

    @classmethod
    def of(cls, trials: Sequence[Speech]) -> Self:
        frames = pad_sequence([torch.from_numpy(trial.frames) for trial in trials], True)
        places = pad_sequence([torch.from_numpy(trial.places) for trial in trials], True, -1)
        return cls(frames, places, torch.tensor([len(trial.frames) for trial in trials]))


@dataclass(frozen=True)
class Batch:
    signal: Tensor  # (batch, frames, channels)
    lengths: Tensor  # (batch,)
    sessions: Tensor  # (batch,) rows of the session tables; stays on the CPU
    targets: Tensor  # (batch, most tokens), padded with blanks
    speech: SpeechBatch | None = None

    @classmethod
    def of(
        cls, signals: Sequence[np.ndarray], sessions: Sequence[int], targets: Sequence[Sequence[int]] | None = None
    ) -> Self:
        lengths = [len(signal) for signal in signals]
        padded = np.empty((len(signals), max(lengths), signals[0].shape[1]), np.float32)
        for row, signal in zip(padded, signals, strict=True):
            row[: len(signal)], row[len(signal) :] = signal, 0
        rows = [torch.tensor(target, dtype=torch.long) for target in targets or [()] * len(signals)]
        return cls(torch.from_numpy(padded), torch.tensor(lengths), torch.tensor(sessions), pad_sequence(rows, True))

    def to(self, device: torch.device) -> Self:
        moved = {name: getattr(self, name).to(device, non_blocking=True) for name in ("signal", "lengths", "targets")}
        speech = self.speech and SpeechBatch(*(part.to(device, non_blocking=True) for part in self.speech))
        return replace(self, speech=speech, **moved)

    def pin_memory(self) -> Self:
        return replace(self, signal=self.signal.pin_memory())


def ctc_frames(targets: Tensor) -> Tensor:
    """The fewest frames that can spell each row: one a token, and a blank between equal neighbours."""
    real = targets > 0
    return real.sum(1) + (real[:, 1:] & (targets[:, 1:] == targets[:, :-1])).sum(1)
