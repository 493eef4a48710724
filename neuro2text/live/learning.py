"""What is learned from the signal: a new raw session's scaling, and on request its input layer."""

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
WATCH_SECONDS, LEAST_WATCH_SECONDS = 4.0, 1.0  # of signal, over which its distance from the scale is judged
ENDLESS_SECONDS = 10.0  # of speech without an end, which may be noise on too large a scale
FAR_SDS, FOREIGN_SDS = 2.0, 8.0  # rest and speech lie within the first; beyond the second is another amplifier or unit


class Learning:
    """`model` is the one to decode with. The one that was given never changes."""

    def __init__(self, model: Model, decoder: Decoder | None, calibrate: bool, recalibrate: bool) -> None:
        self.model = self._given = model
        self._taught = model  # the latest that has learned anything, which the next session starts from
        self._decoder, self._calibrates, self._recalibrates = decoder, calibrate, recalibrate
        self._scalers: dict[str, Scaler] = {}  # a replay may come back to a session
        self._scaler: Scaler | None = None
        self._recalibrator: Recalibrator | None = None
        self.begin()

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
        how = "scaled by its own signal as it comes" if self._scaler else "decoded without recalibration"
        return Notice(f"New to this model, and {how}: session {session or '(unnamed)'}")

    def begin(self) -> None:
        """A sentence."""
        self._features: list[np.ndarray] = []
        self._frames = self._watched = 0
        self._was_far = False

    def observe(self, features: np.ndarray, speech: Speech, last: bool) -> Notice | None:
        """On a wrong scale a model may read nothing, or never stop, so its sentences cannot be relied on."""
        if not self._scaler:
            return None
        self._features.append(features)
        self._frames += len(features)
        rate, window = self.model.spec.rate, round(WATCH_SECONDS * self.model.spec.rate)
        is_due = self._frames - self._watched >= window or (last and self._frames >= LEAST_WATCH_SECONDS * rate)
        if not is_due:
            return None
        trial, self._watched = self._trial(self._scaler, slice(-window, None)), self._frames
        distance, (start, end) = self._scaler.distance(trial), speech.span
        if distance > FOREIGN_SDS:
            self._scaler.forget()
        if distance > FAR_SDS or (self.model.spec.raw and end - start > ENDLESS_SECONDS and not last):
            self._scaler.measure(trial)
        self._was_far |= distance > FAR_SDS
        return Notice("The signal is far from the model's scale; rescaling") if distance > FAR_SDS else None

    def learn(self, speech: Speech, result: Result | None) -> None:
        """From the sentence that has ended, unless it was read on a wrong scale."""
        if not (self._scaler and speech and self._frames) or self._was_far:
            return
        (start, end), rate, self._taught = speech.span, self.model.spec.rate, self.model
        spoken = slice(max(round((start - REST_SECONDS) * rate), 0), round((end + REST_SECONDS) * rate))
        if result and self._recalibrator and self._decoder:
            self._recalibrator.learn_from_result(self._trial(self._scaler, spoken), result, self._decoder)
        else:
            self._scaler.measure(self._trial(self._scaler, spoken))

    def _trial(self, scaler: Scaler, frames: slice) -> Trial:
        return Trial("live", np.concatenate(self._features)[frames], self.model.spec.rate, session=scaler.session)
