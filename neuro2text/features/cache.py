"""What layers remember between the chunks of one trial, so that streamed and offline output come from the same code.

A layer that looks at other frames takes `cache: Cache = WHOLE` as its last argument, and returns the frames that are
ready, which may be none. Signals are (batch, frames, channels).
"""

from typing import Any

import torch
from torch import Tensor

from neuro2text.features.frames import pad_frames

UNENDING = 1 << 40  # the length of a streamed trial, none of whose frames is padding


class Cache:
    def __init__(self, last: bool = False) -> None:
        self.last = last  # set before the trial's final chunk, which may be empty
        self._kept: dict[object, Any] = {}

    def recall(self, owner: object, start: Any = None) -> Any:
        """What `owner`, usually a layer, kept from the chunk before; `start` at the first."""
        return self._kept.get(owner, start)

    def keep(self, owner: object, state: Any) -> None:
        if not self.last:
            self._kept[owner] = state

    def window(self, owner: object, signal: Tensor, size: int, before: int, after: int, stride: int = 1) -> Tensor:
        """The frames to slide a window of `size` over, in a trial that has zeros `before` and `after` it.

        A trial that is shorter than the window gets more zeros. Before its end, fewer than `size` frames may come back.
        """
        held, slid = self.recall(owner, (None, False))
        if held is not None:
            signal, before = torch.cat([held, signal], 1), 0
        missing = 0 if slid else size - before - signal.shape[1]
        padded = pad_frames(signal, before, max(after, missing) if self.last else 0)
        used = max((padded.shape[1] - size) // stride + 1, 0) * stride
        self.keep(owner, (padded[:, used:], slid or used > 0))
        return padded

    def after_recent(self, owner: object, signal: Tensor, frames: int) -> Tensor:
        """`signal` after as many as `frames` of those before it. Spare room saves copying them at each chunk."""
        room, end = self.recall(owner, (None, 0))
        if room is None and self.last:
            return signal
        batch, new, channels = signal.shape
        if room is None or end + new > room.shape[1]:
            held = (signal if room is None else room)[:, max(end - frames, 0) : end]
            room, end = signal.new_empty(batch, 2 * frames + new, channels), held.shape[1]
            room[:, :end] = held
        room[:, end : end + new] = signal
        self.keep(owner, (room, end + new))
        return room[:, max(end - frames, 0) : end + new]

    def delay(self, owner: object, signal: Tensor, frames: int) -> Tensor:
        """The oldest `frames` not yet given: keeps a shortcut in step with a branch that looks ahead."""
        if (held := self.recall(owner)) is not None:
            signal = torch.cat([held, signal], 1)
        if frames == signal.shape[1]:
            self.keep(owner, None)
            return signal
        self.keep(owner, signal[:, frames:])
        return signal[:, :frames]


WHOLE = Cache(last=True)  # offline: the first chunk is the last, and nothing is kept
