"""Where in the sentence under way the model has read phonemes."""

import numpy as np

from neuro2text.models.model import Model
from neuro2text.text.tokens import BLANK, SIL


class Speech:
    """Times are seconds from the sentence's start."""

    def __init__(self, model: Model) -> None:
        self._tokens, self._step = model.tokens, model.frame_seconds
        self._frames, self._token = 0, BLANK
        self._first = self._newest = self._last = 0  # frames, counted from 1

    def __bool__(self) -> bool:
        return bool(self._first)

    def push(self, log_probs: np.ndarray) -> None:
        for best in log_probs.argmax(1).tolist():
            self._frames, before, self._token = self._frames + 1, self._token, self._tokens[best]
            if self._token not in (BLANK, SIL):
                self._first, self._last = self._first or self._frames, self._frames
                self._newest = self._newest if self._token == before else self._frames

    @property
    def span(self) -> tuple[float, float]:
        return max(self._first - 1, 0) * self._step, self._last * self._step

    @property
    def quiet(self) -> float:
        """Since a phoneme last began, so that a model which is stuck on one also ends its sentence. 0 before any."""
        return (self._frames - self._newest) * self._step if self else 0.0
