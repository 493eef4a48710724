"""A model that tells a few words or phrases apart, for data too small to train a network on."""

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import NoReturn, Self

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError
from neuro2text.io.threads import in_threads
from neuro2text.models.classifier.activity import Activity, session_gains
from neuro2text.models.classifier.views import Viewer
from neuro2text.models.config import ModelSpec, sized
from neuro2text.models.model import Model, Trials, check_channels
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import TOKENS

SPELLING_DOUBT = 1e-6  # the probability of each token that `log_probs` does not spell
PRIOR_TRIALS = 8  # for no shift in a session's mean scores, which in few trials depend on the phrases
LOPSIDED = 0.55  # of the way from an even share of a session to all of it

logger = logging.getLogger(__name__)


def score_spread(scores: np.ndarray) -> float:
    """The total variance of (trials, phrases) scores, apart from what a trial's have in common."""
    return float((scores - scores.mean(1, keepdims=True)).var(0).sum())


class Classifier(Model):
    """Linear discriminants on several views of a whole raw trial. It has no network, and so cannot stream.

    A session that it knows has stored gains and a score shift. A trial of any other is scaled by itself alone.
    """

    def __init__(self, spec: ModelSpec, weights: Mapping[str, Tensor]) -> None:
        self.spec, self.raw, self.phrases = spec, sized(spec.raw), list(spec.phrases)
        self.tokens, self.sessions, self.units = list(spec.tokens), list(spec.sessions), "phonemes"
        self.frame_seconds = 1 / spec.rate
        self._arrays = {name: value.numpy() for name, value in weights.items()}
        self._viewer = Viewer(**{field.name: self._arrays[field.name] for field in fields(Viewer)})
        self._check_arrays()

    @property
    def network(self) -> NoReturn:  # type: ignore[override]
        raise InputError(
            f"this model tells {len(self.phrases)} phrases apart in whole trials, and has no network to stream, adapt "
            "or speak with; train one with --set classifier=false"
        )

    @property
    def weights(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array) for name, array in self._arrays.items()}

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    @property
    def parameter_count(self) -> int:
        return self._arrays["weight"].size

    @property
    def lookahead_seconds(self) -> None:
        return None

    def phrase_log_probs(self, trials: Trials) -> np.ndarray:
        """(trials, phrases)."""
        check_channels(trials, self.spec)
        return log_softmax(in_threads(lambda index: self._scores(trials[index]), len(trials), "classifying"), axis=1)

    def transcribe(self, trials: Trials, lm: object = None, lm_weight: float = 0.5) -> list[str]:
        if lm is not None:
            raise InputError(f"{lm}: only a character CTC model is searched with this language model")
        return [self.phrases[index] for index in self.phrase_log_probs(trials).argmax(1)]

    def trial_tokens(self, trials: Trials) -> list[list[str]]:
        return [list(english().phonemes(phrase)) for phrase in self.transcribe(trials)]

    def trial_log_probs(self, trials: Trials) -> list[np.ndarray]:
        """The likeliest phrase's phonemes with blanks between them, so that any `Decoder` can read it."""
        table = np.log(np.eye(len(TOKENS), dtype=np.float32) * (1 - len(TOKENS) * SPELLING_DOUBT) + SPELLING_DOUBT)
        spelled = ([TOKENS.index(token) for token in tokens] for tokens in self.trial_tokens(trials))
        return [table[[0, *(frame for token in tokens for frame in (token, 0))]] for tokens in spelled]

    def with_session(self, session: str, trials: Trials = ()) -> Self:
        """A copy whose gains and score shift for `session` come from these trials. Their labels are not read."""
        if not len(trials):
            return self
        check_channels(trials, self.spec)
        levels = in_threads(lambda index: Activity.of(trials[index], self.raw).levels(), len(trials), "measuring")
        gains = session_gains(levels, self._arrays["usual_rise"])
        scores = np.array(
            in_threads(lambda at: self._linear(Activity.of(trials[at], self.raw), gains), len(trials), "scoring")
        )
        if self._is_one_phrase(scores, trials):
            logger.warning("They seem to be all one phrase, which hides their gains; each is scaled by itself instead")
            return self
        shift = (scores.mean(0) - self._arrays["usual_scores"]) * len(trials) / (len(trials) + PRIOR_TRIALS)
        kept, weights = [index for index, name in enumerate(self.sessions) if name != session], self.weights
        for name, row in {"session_gains": gains, "session_shift": shift, "session_known": np.array(1.0)}.items():
            weights[name] = torch.from_numpy(np.concatenate([self._arrays[name][kept], row[None]]))
        sessions = (*(self.sessions[index] for index in kept), session)
        return type(self)(self.spec.model_copy(update={"sessions": sessions}), weights)

    def knows(self, session: str) -> bool:
        return session in self.sessions and bool(self._arrays["session_known"][self.sessions.index(session)])

    def _is_one_phrase(self, scores: np.ndarray, trials: Trials) -> bool:
        """Whether the scores hardly vary, and the trials on their own mostly give the same phrase."""
        if score_spread(scores) > self._arrays["least_spread"]:
            return False
        share, even = np.bincount(self.phrase_log_probs(trials).argmax(1)).max() / len(trials), 1 / len(self.phrases)
        return bool(share > even + LOPSIDED * (1 - even))

    def _linear(self, activity: Activity, gains: np.ndarray) -> np.ndarray:
        features = np.concatenate(self._viewer.views(activity.scaled(gains))).clip(*self._arrays["limits"])
        return features @ self._arrays["weight"] + self._arrays["bias"]

    def _scores(self, trial: Trial) -> np.ndarray:
        activity, row = Activity.of(trial, self.raw), self.session_index(trial.session)
        if not self.knows(trial.session):
            return self._linear(activity, session_gains([activity.levels()], self._arrays["usual_rise"]))
        return self._linear(activity, self._arrays["session_gains"][row]) - self._arrays["session_shift"][row]

    def _check_arrays(self) -> None:
        gains = len(self.raw.bands) + 1, len(self.raw.channels)
        phrases, sessions = len(self.phrases), len(self.sessions)
        silence = Activity.of(Trial("", np.zeros((self.raw.hop, len(self.raw.channels))), self.raw.rate), self.raw)
        features = sum(map(len, self._viewer.views(silence)))
        shapes = {
            "weight": (features, phrases),
            "limits": (2, features),
            "bias": (phrases,),
            "usual_rise": gains,
            "usual_scores": (phrases,),
            "least_spread": (),
            "session_gains": (sessions, *gains),
            "session_shift": (sessions, phrases),
            "session_known": (sessions,),
        }
        for name, array in self._arrays.items():
            if array.shape != shapes.pop(name, array.shape) or not np.isfinite(array).all():
                raise ValueError(f"{name} does not fit the config, or is not finite")
        if shapes:
            raise ValueError(f"{min(shapes)} is absent")
