"""A trained model: one folder with its weights, tokens, feature settings and config."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from neuro2text.corpus.store import Corpus, signal_fault
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError, naming, reading
from neuro2text.features.normalise import Moments
from neuro2text.features.raw_config import RawSpec
from neuro2text.features.sessions import NEW_SESSION, with_new_session
from neuro2text.io.config import parse_config
from neuro2text.io.device import default_device
from neuro2text.io.output import check_folder, output_folder, write_json
from neuro2text.io.progress import progress
from neuro2text.models.batch import Batch
from neuro2text.models.characters import search_characters
from neuro2text.models.config import ModelSpec
from neuro2text.models.heads import AttentionHead, CtcHead
from neuro2text.models.labels import labels_of, text_of
from neuro2text.models.network import Network
from neuro2text.text.greedy import greedy_tokens
from neuro2text.voice.mel import MelDefinition

if TYPE_CHECKING:
    from neuro2text.models.regression import RegressionHead

FORMAT, VERSION = "model", 2
SPEC_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
TRUST_VARIABLE = "NEURO2TEXT_TRUST_ENCODER"
BATCH_VALUES = 1 << 21  # signal values decoded at a time

logger = logging.getLogger(__name__)
Trials = Sequence[Trial] | Corpus


class Model:
    def __init__(self, spec: ModelSpec, weights: dict[str, Tensor] | None = None) -> None:
        """Without weights, the network is freshly initialised."""
        self.spec, self.network = spec, Network(spec).eval()
        if weights is not None:
            _check_weights(weights, self.network.state_dict())
            self.network.load_state_dict(weights)
        self.tokens, self.sessions, self.units = list(spec.tokens), list(spec.sessions), spec.model.head.units
        self.frame_seconds = self.network.stride / spec.rate
        self._announced: set[str | None] = set()

    @classmethod
    def load(cls, path: str | Path, trust_encoder: str | None = None) -> Self:
        """A folder that names a plug-in encoder opens only if the caller, or the environment, names the same one."""
        path = Path(path)
        check_folder(path, FORMAT, VERSION)
        with reading(path / SPEC_FILE, "a model's config"):
            spec = parse_config(ModelSpec, json.loads((path / SPEC_FILE).read_bytes()), path / SPEC_FILE)
        plugin = spec.model.encoder.path
        if plugin and plugin not in (trust_encoder, os.environ.get(TRUST_VARIABLE)):
            raise InputError(
                f"{path}: this model runs the code {plugin}; if you trust it, set {TRUST_VARIABLE}={plugin}"
            )
        if spec.phrases:
            from neuro2text.models.classifier import Classifier

            with reading(path / WEIGHTS_FILE, "this model's weights"):
                return cast(Self, Classifier(spec, safetensors.torch.load_file(path / WEIGHTS_FILE)))
        with reading(path / WEIGHTS_FILE, "this model's weights"):
            model = cls(spec, safetensors.torch.load_file(path / WEIGHTS_FILE))
        model.network.to(default_device())
        return model

    def save(self, path: str | Path, notes: dict[str, str] | None = None) -> None:
        """`notes` are further text files for the folder, by name."""
        weights = {name: value.cpu().contiguous() for name, value in self.weights.items()}
        with output_folder(Path(path), FORMAT, VERSION) as draft:
            write_json(draft / SPEC_FILE, self.spec.model_dump(mode="json"))
            (draft / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))
            for name, text in (notes or {}).items():
                (draft / name).write_text(text, encoding="utf-8")

    @property
    def weights(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def token_head(self) -> CtcHead:
        if self.network.head is None:
            raise InputError("this model has a regression head alone, and gives no tokens or text")
        return self.network.head

    @property
    def regression_head(self) -> "RegressionHead":
        if self.network.regression is None:
            raise InputError("this model has no voice; give it one with `neuro2text train --voice`")
        return self.network.regression

    @property
    def mel_definition(self) -> MelDefinition:
        if (config := self.regression_head.config).target != "mel":
            raise InputError("this model gives a speech envelope, not mel frames")
        return config.mel

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    @property
    def lookahead_seconds(self) -> float | None:
        """How far past its own end an output frame looks; None where there is no bound."""
        return None if self.network.lookahead is None else self.network.lookahead / self.spec.rate

    def log_probs(self, features: np.ndarray, session: str | None = None) -> np.ndarray:
        """(frames, channels) features to (output frames, tokens) CTC log-probabilities."""
        return self.trial_log_probs([self._trial(features, session)])[0]

    def mel(self, features: np.ndarray, session: str | None = None) -> np.ndarray:
        """(frames, channels) features to (mel frames, bands), as `mel_definition` defines them."""
        self.mel_definition  # noqa: B018, as it refuses a model without a voice
        return self.trial_frames([self._trial(features, session)])[0]

    def trial_frames(self, trials: Trials) -> list[np.ndarray]:
        """The regression head's (frames, values) for each trial: mel frames, or an envelope."""
        head, found = self.regression_head, dict[int, np.ndarray]()
        signal_frames = _frame_counts(trials, self.spec)
        for indices, hidden, lengths in self._encode(trials):
            with torch.no_grad():
                rows = head(hidden, self.network.logits(hidden), lengths)
            for index, row in zip(indices, rows, strict=True):
                found[index] = row[: head.length(signal_frames[index])].cpu().numpy()
        return [found[index] for index in range(len(trials))]

    def trial_log_probs(self, trials: Trials) -> list[np.ndarray]:
        found: dict[int, np.ndarray] = {}
        for indices, hidden, lengths in self._encode(trials):
            with torch.no_grad():
                scores = self.token_head(hidden).float().log_softmax(2).cpu().numpy()
            found |= {index: row[:length] for index, row, length in zip(indices, scores, lengths.tolist(), strict=True)}
        return [found[index] for index in range(len(trials))]

    def trial_tokens(self, trials: Trials) -> list[list[str]]:
        """The head's own best guess: the best CTC path, or what the attention decoder writes."""
        head = self.token_head
        if not isinstance(head, AttentionHead):
            return [greedy_tokens(scores, self.tokens) for scores in self.trial_log_probs(trials)]
        found: dict[int, list[int]] = {}
        for indices, hidden, lengths in self._encode(trials):
            with torch.no_grad():
                found |= zip(indices, head.generate(hidden, lengths), strict=True)
        return [[self.tokens[token] for token in found[index]] for index in range(len(trials))]

    def transcribe(self, trials: Trials, lm: str | Path | None = None, lm_weight: float = 0.5) -> list[str]:
        """Text from a character or word model. With an ARPA or KenLM file, characters are searched by pyctcdecode."""
        if self.units == "phonemes":
            raise InputError("this model gives phonemes: pass its log-probabilities to a Decoder")
        if lm is None:
            return [text_of(tokens, self.units) for tokens in self.trial_tokens(trials)]
        if not self.takes_character_lm:
            raise InputError(f"{lm}: only a character CTC model is searched with this language model")
        return search_characters(self.trial_log_probs(trials), self.tokens, Path(lm), lm_weight)

    @property
    def takes_character_lm(self) -> bool:
        return self.units == "characters" and self.spec.model.head.kind == "ctc"

    def knows(self, session: str) -> bool:
        """An unnamed session does not say which sitting a trial is from."""
        return bool(session) and session in self.sessions

    def session_index(self, session: str) -> int:
        return self.sessions.index(session) if session in self.sessions else NEW_SESSION

    def batch(self, trials: Sequence[Trial], labelled: bool = True) -> Batch:
        """Checked trials on the model's device, with their labels as targets, ready for `network.loss`."""
        targets = [self._target(trial) for trial in trials] if labelled else None
        sessions = [self.session_index(trial.session) for trial in trials]
        return Batch.of([self._frames(trial) for trial in trials], sessions, targets).to(self.device)

    def with_session(self, session: str, trials: Trials = ()) -> Self:
        """A copy that has its own rows for `session`. The trials, labelled or not, renew its channel statistics."""
        spec, weights = self.spec, self.network.state_dict()
        if session not in self.sessions:
            spec = spec.model_copy(update={"sessions": (*spec.sessions, session)})
            tables = [name for name in weights if name.startswith(("normaliser.session_", "input_layer.session_"))]
            weights |= {name: with_new_session(weights[name]) for name in tables}
        copy = type(self)(spec, weights)
        copy.network.to(self.device)
        if copy.network.normaliser and len(trials):
            signals = (self.batch([trial], labelled=False).signal[0].cpu().numpy() for trial in trials)
            copy.network.normaliser.fit_session(copy.session_index(session), Moments(signals))
        return copy

    def _trial(self, features: np.ndarray, session: str | None) -> Trial:
        if session is None and len(self.sessions) == 1:
            session = self.sessions[0]
        return Trial("features", np.asarray(features), self.spec.signal.rate, session=session or "")

    def _frames(self, trial: Trial) -> np.ndarray:
        """A raw trial goes through the front end, unless it has been through it already, as in training."""
        raw, is_framed = self.spec.raw, trial.rate == self.spec.rate
        if raw is None or (is_framed and trial.features.shape[1:] == (len(self.spec.channels),)):
            check_trial(trial, self.spec)
            return trial.features
        from neuro2text.features.raw import raw_frames  # SciPy's filters are slow to import

        check_trial(trial, raw)
        return raw_frames(trial.features, raw)

    def _target(self, trial: Trial) -> list[int]:
        labels = labels_of(trial.text, trial.phonemes, self.units)
        if labels is None:
            raise InputError(f"trial {trial.id}: it has no labels")
        if unknown := set(labels) - set(self.tokens[1:]):
            raise InputError(f"trial {trial.id}: the model has no token {min(unknown)!r}")
        return [self.tokens.index(token) for token in labels]

    def _encode(self, trials: Trials) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Batches of similar length: their indices, the encoder's output, and its lengths."""
        check_channels(trials, self.spec)
        frames = _frame_counts(trials, self.spec)
        sessions = column(trials, "session")
        if new := sorted(set(sessions) - {*self.sessions, *self._announced}):
            self._announced.update(new)
            names_found = ", ".join(name or "(unnamed)" for name in new)
            logger.warning("New to this model, and decoded without recalibration: session %s", names_found)
        batches: list[list[int]] = []
        width = max(len(self.spec.channels), 256)  # with few channels, the layers take the memory
        for index in np.argsort(frames, kind="stable").tolist():
            if not batches or len(batches[-1]) * frames[index] * width > BATCH_VALUES:
                batches.append([])
            batches[-1].append(index)
        self.network.eval()
        for indices in progress(batches, "encoding", unit="batch"):
            with torch.no_grad():
                layers, lengths = self.network.encode(self.batch([trials[index] for index in indices], labelled=False))
            yield indices, layers[-1], lengths


def column(trials: Trials, name: str) -> list[Any]:
    return trials.column(name) if isinstance(trials, Corpus) else [getattr(trial, name) for trial in trials]


def check_rate(rate: float, wanted: float, tolerance: float = 1e-3) -> None:
    if not abs(rate / wanted - 1) <= tolerance:
        raise InputError(f"its rate is {rate:g} Hz; the model's is {wanted:g}")


def check_trial(trial: Trial, signal: RawSpec | ModelSpec) -> None:
    with naming(f"trial {trial.id}"):
        check_rate(trial.rate, signal.rate)
    if fault := signal_fault(trial.features, len(signal.channels)):
        raise InputError(f"trial {trial.id}: {fault}")
    if isinstance(signal, RawSpec) and len(trial.features) < signal.hop:
        raise InputError(f"trial {trial.id}: it is shorter than one frame of {signal.hop} samples")


def check_channels(trials: Trials, spec: ModelSpec) -> None:
    wanted = spec.signal.channels
    if isinstance(trials, Corpus) and trials.info.channels != wanted and sorted(trials.info.channels) == sorted(wanted):
        raise InputError(f"{trials.path}: its channels are in another order than the model's")


def _frame_counts(trials: Trials, spec: ModelSpec) -> list[int]:
    """After the raw front end, if there is one."""
    if isinstance(trials, Corpus):
        pairs = list(zip(trials.frames.tolist(), trials.column("rate"), strict=True))
    else:
        pairs = [(len(np.atleast_1d(trial.features)), trial.rate) for trial in trials]
    return [count // max(round(rate / spec.rate), 1) for count, rate in pairs]


def _check_weights(found: dict[str, Tensor], wanted: dict[str, Tensor]) -> None:
    for name in sorted(found.keys() | wanted.keys()):
        shapes = [tuple(weights[name].shape) if name in weights else "absent" for weights in (found, wanted)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"{name} is {shapes[0]}, and by the config should be {shapes[1]}")
        if not found[name].isfinite().all():
            raise ValueError(f"{name} is not finite")
