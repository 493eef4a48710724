"""What is learned between sentences: a new raw session's scaling, and on request its input layer."""

from typing import TYPE_CHECKING

import numpy as np

from neuro2text.adaptation.scaler import Scaler, needs_scaling
from neuro2text.corpus.trial import Trial
from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.result import Result
from neuro2text.live.events import Notice
from neuro2text.live.speech import Speech
from neuro2text.models.model import Model

if TYPE_CHECKING:
    from neuro2text.adaptation.recalibrator import Recalibrator

REST_SECONDS = 2.0  # kept on each side of speech; scaled by long rests, the model would read words into noise


class Learning:
    """`model` is the one to decode the next sentence with. The one that was given never changes."""

    def __init__(self, model: Model, decoder: Decoder | None, calibrate: bool, recalibrate: bool) -> None:
        self.model = self._given = self._taught = model
        self._decoder, self._calibrates, self._recalibrates = decoder, calibrate, recalibrate
        self._scalers: dict[str, Scaler] = {}  # a replay may come back to a session
        self._scaler: Scaler | None = None
        self._recalibrator: Recalibrator | None = None

    def start_session(self, session: str) -> Notice | None:
        """Returns what the user should know of it."""
        if self._recalibrates:
            from neuro2text.adaptation.recalibrator import Recalibrator

            self._scaler = self._recalibrator = Recalibrator(self._taught, session)
        elif self._calibrates and needs_scaling(self._given, session):
            self._scaler = self._scalers[session] = self._scalers.get(session) or Scaler(self._given, session)
        else:
            self._scaler = None
        self.model = self._scaler.model if self._scaler else self._given
        if self._recalibrates or (session in self._given.sessions and not self._scaler):
            return None
        how = (
            "scaled by its own signal from the second sentence on" if self._scaler else "decoded without recalibration"
        )
        return Notice(f"New to this model, and {how}: session {session or '(unnamed)'}")

    def learn(self, chunks: list[np.ndarray], speech: Speech, result: Result | None, is_repaired: bool) -> None:
        """From a sentence's signal, or a stretch in which nothing was read."""
        if not self._scaler or (is_repaired and self.model.spec.raw):  # a flat stretch's log power is an outlier
            return
        signal, rate = np.concatenate(chunks), self.model.spec.signal.rate
        if len(signal) < self.model.frame_seconds * rate:
            return
        start, end = speech.span if speech else [len(signal) / rate - REST_SECONDS] * 2
        kept = signal[max(round((start - REST_SECONDS) * rate), 0) : round((end + REST_SECONDS) * rate)]
        trial = Trial("live", kept, rate, session=self._scaler.session)
        self._taught = self.model
        if speech and result and self._recalibrator and self._decoder:
            self._recalibrator.learn_from_result(trial, result, self._decoder)
        elif speech or self._scaler.is_out_of_range(trial):  # a wrong scale can leave the model deaf
            self._scaler.measure(trial)
