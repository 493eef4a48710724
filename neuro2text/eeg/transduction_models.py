"""Training the CTC and mel branches on one fold of EEG, and decoding its test trials."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch.nn.functional import ctc_loss

from neuro2text.corpus.store import Corpus
from neuro2text.corpus.trial import Trial
from neuro2text.eeg.config import SplitConfig
from neuro2text.eeg.fitting import fit_model
from neuro2text.eeg.trials import each_person, load_signals, people
from neuro2text.eeg.trust import noise_like
from neuro2text.io.config import Config
from neuro2text.models.config import RegressionConfig, Units
from neuro2text.models.labels import Labels, labels_of, text_of
from neuro2text.models.model import Model
from neuro2text.text.greedy import greedy_tokens
from neuro2text.text.normalise import one_spelling
from neuro2text.training.config import TrainConfig
from neuro2text.training.targets import recorded_frames

Architecture = Literal["bilstm", "transformer", "residual"]
BILSTM = {"kind": "lstm", "bidirectional": True, "width": 96, "layers": 2}
TRANSFORMER = {"kind": "transformer", "width": 64, "layers": 8, "heads": 2, "window": 100, "lookahead": 800}
# The first two read the default front end's frames. The third learns its own from the samples: behind it an LSTM
# never leaves CTC's first plateau, and added noise or a change of speed would spoil the spectrum that it must read.
MODELS: dict[Architecture, dict[str, Any]] = {
    "bilstm": {"encoder": BILSTM},
    "transformer": {"encoder": TRANSFORMER},
    "residual": {"encoder": {"kind": "conv"}, "front_end": {"blocks": 3, "width": 48}},
}
RAW_AUGMENT = dict.fromkeys(("noise", "offset", "stretch", "warp"), 0)
MEL_DECODER = {"width": 64, "layers": 2}
VAL_SHARE = 0.15  # the end of each person's training trials, which chooses the checkpoint
MOST_PROMPTS = 500  # in a closed set
STATISTICS_TRIALS = 50  # a person, which set the level of the noise control


class TransductionConfig(Config):
    split: SplitConfig = SplitConfig(test="last")
    conditions: tuple[str, ...] = ()  # default: every one that has labels, but for idling
    in_step: tuple[str, ...] = ("heard", "overt", "speech")  # in other conditions, audio is aligned by DTW
    models: tuple[Architecture, ...] = Field(default=get_args(Architecture), min_length=1)
    steps: PositiveInt = 500
    wavs: NonNegativeInt = 3  # trials that are made audible, for each condition and model
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class Decoded:
    """One test trial. Pairs hold what came from the EEG, then from noise."""

    fold: str
    texts: tuple[str, str]
    greedy: str  # the best CTC path
    mels: tuple[np.ndarray, np.ndarray] | None = None


def mel_target(trial: Trial, in_step: bool) -> np.ndarray:
    return recorded_frames(trial, RegressionConfig(audio="aligned" if in_step else "unaligned"))


def decode_fold(
    training: Corpus,
    tested: Corpus,
    fold: str,
    rate: float,
    architecture: Architecture,
    audio: str | None,
    config: TransductionConfig,
) -> list[Decoded]:
    """One model serves everyone, with an input layer for each person. `audio` is None to train text alone."""
    texts, phonemes = one_spelling(training.column("text")), training.column("phonemes")
    counts = Counter(texts)
    closed = len(counts) <= MOST_PROMPTS and np.median(list(counts.values())) >= 2
    units: Units = "phonemes" if closed and all(phonemes) else "characters"
    prompts = {text: labels_of(text, own, units) or () for text, own in zip(texts, phonemes, strict=True)}
    regression = {"audio": audio, "decoder": MEL_DECODER} if audio else None
    settings: dict[str, Any] = {"model": MODELS[architecture] | {"head": {"units": units}, "regression": regression}}
    settings["augment"] = RAW_AUGMENT if "front_end" in MODELS[architecture] else {}
    options = {"classifier": False, "steps": config.steps, "validations": 4, "validation_trials": 100}
    train_config = TrainConfig.model_validate(settings | options | {"seed": config.seed})
    model, found = fit_model(_with_val(training, rate), training.info, train_config, training.path), {}
    known = people(training)
    for person, own in enumerate(each_person(tested)):
        trials = list(_prepared(tested.take(own), rate))
        usual = load_signals(known[trials[0].subject].spread(STATISTICS_TRIALS), rate)
        noise = noise_like([trial.features for trial in trials], usual, config.seed + person)
        trials += [replace(trial, features=signal) for trial, signal in zip(trials, noise, strict=True)]
        scores = model.trial_log_probs(trials)
        paths = [greedy_tokens(each, model.tokens) for each in scores]
        said = _likeliest(scores, prompts, model) if closed else [text_of(path, units) for path in paths]
        mels = model.trial_frames(trials) if audio else None
        for row, trial in enumerate(own.tolist()):
            pair = (mels[row], mels[row + len(own)]) if mels else None
            found[trial] = Decoded(fold, (said[row], said[row + len(own)]), " ".join(paths[row]), pair)
    return [found[trial] for trial in range(len(tested))]


def _prepared(corpus: Corpus, rate: float) -> Iterator[Trial]:
    """Without offsets, which drift, and as one session a person, so that a held-out day has that person's layer."""
    for index, trial in enumerate(corpus):
        [signal] = load_signals(corpus.take([index]), rate)
        yield replace(trial, features=signal, rate=rate, session=trial.subject)


def _with_val(training: Corpus, rate: float) -> Iterator[Trial]:
    for own in people(training).values():
        for place, trial in enumerate(_prepared(own, rate)):
            yield replace(trial, split="val" if place >= (1 - VAL_SHARE) * len(own) else "train")


def _likeliest(log_probs: Sequence[np.ndarray], prompts: dict[str, Labels], model: Model) -> list[str]:
    """For each trial, the training prompt that CTC finds likeliest."""
    spelt = {text: labels for text, labels in prompts.items() if set(labels) <= set(model.tokens)}
    targets = torch.tensor([model.tokens.index(token) for labels in spelt.values() for token in labels])
    lengths, texts, found = tuple(map(len, spelt.values())), list(spelt), []
    for scores in log_probs:
        repeated = torch.from_numpy(scores)[:, None].expand(-1, len(texts), -1)  # (frames, prompts, tokens)
        losses = ctc_loss(
            repeated, targets, torch.full([len(texts)], len(scores)), torch.tensor(lengths), reduction="none"
        )
        found.append(texts[int(losses.argmin())])
    return found
