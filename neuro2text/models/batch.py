"""Trials as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


@dataclass(frozen=True)
class Batch:
    signal: Tensor  # (batch, frames, channels)
    lengths: Tensor  # (batch,)
    sessions: Tensor  # (batch,) rows of the session tables; stays on the CPU
    targets: Tensor  # (batch, most tokens), padded with blanks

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
        return replace(self, **moved)

    def pin_memory(self) -> Self:
        return replace(self, signal=self.signal.pin_memory())


def ctc_frames(targets: Tensor) -> Tensor:
    """The fewest frames that can spell each row: one a token, and a blank between equal neighbours."""
    real = targets > 0
    return real.sum(1) + (real[:, 1:] & (targets[:, 1:] == targets[:, :-1])).sum(1)
