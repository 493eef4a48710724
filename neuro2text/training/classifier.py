"""Training the classifier that a small closed vocabulary gets instead of a network."""

import json
import logging
import time
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import median

import numpy as np
import torch
import yaml
from scipy.stats import binom

from neuro2text.corpus.splits import REPEATS
from neuro2text.corpus.store import Corpus
from neuro2text.errors import InputError, naming
from neuro2text.features.raw_config import RawSpec
from neuro2text.io.output import check_replaceable
from neuro2text.io.threads import in_threads
from neuro2text.models.calibration import calibrated
from neuro2text.models.classifier import Classifier, score_spread
from neuro2text.models.classifier.activity import LONGEST_SECONDS, Activity, session_gains
from neuro2text.models.classifier.views import Viewer
from neuro2text.models.config import ModelConfig, ModelSpec
from neuro2text.models.model import FORMAT
from neuro2text.text.normalise import normalise
from neuro2text.text.tokens import TOKENS
from neuro2text.training.config import CONFIG_FILE, SUMMARY_FILE, TrainConfig
from neuro2text.training.discriminants import fit_discriminant
from neuro2text.training.raw import choose_front_end, is_raw

MOST_PHRASES, MOST_TRIALS, MOST_WORDS = 200, 5000, 3
VIEWER_VALUES = 20_000_000  # of raw signal, held in memory to fit the views
OWN_SETTINGS = {"classifier", "raw", "seed", "max_minutes", "device"}
CLEARLY = 0.001  # stricter than usual, as the cross-validation also chose the weights
LEAST_VARIETY = 0.15  # of the spread between phrases, below which a session may hold only one
MARGIN = 0.15  # of a feature's usual range, beyond which it is clipped

logger = logging.getLogger(__name__)


def wants_classifier(corpus: Corpus, config: TrainConfig) -> bool:
    """Unless told: for raw trials of a few short, repeated phrases, where the config sets nothing of a network's."""
    network_settings = config.model_dump(exclude=OWN_SETTINGS, exclude_defaults=True)
    if config.classifier and (network_settings or config.raw is False):
        raise InputError(f"{min(network_settings, default='raw: false')} does not apply to a classifier")
    if config.classifier is not None or network_settings or not is_raw(corpus, config):
        return bool(config.classifier)
    train, texts = _labelled(corpus, "train")
    counts = Counter(texts)
    if not (2 <= len(counts) <= MOST_PHRASES and len(train) <= MOST_TRIALS):
        return False
    if (train.frames / train.column("rate")).max() > LONGEST_SECONDS:
        return False
    return median(counts.values()) >= REPEATS and median(len(phrase.split()) for phrase in counts) <= MOST_WORDS


def train_classifier(corpus: Corpus, out: Path, config: TrainConfig, started: float | None = None) -> Classifier:
    """Everything is chosen by cross-validation within the train split. The val split is only scored."""
    started = started or time.time()
    check_replaceable(out, FORMAT)
    train, texts = _labelled(corpus, "train")
    phrases, labels = np.unique(texts, return_inverse=True)
    if not (2 <= len(phrases) <= MOST_PHRASES and len(phrases) < len(train) <= MOST_TRIALS):
        raise InputError(
            f"{corpus.path}: it has {len(train):,} training trials of {len(phrases):,} phrases; a classifier takes "
            f"2 to {MOST_PHRASES} phrases, repeated, in at most {MOST_TRIALS:,} trials"
        )
    raw = choose_front_end(train, config)
    logger.info("A closed vocabulary: fitting a classifier of %d phrases to %d trials", len(phrases), len(train))
    with naming(corpus.path):
        arrays, held_out = _fit(train, labels, raw, config.seed)
    facts = {"rate": raw.frame_rate, "channels": raw.feature_names, "simulated": corpus.info.simulated, "raw": raw}
    facts |= {"sessions": train.sessions, "tokens": TOKENS, "phrases": phrases.tolist(), "model": ModelConfig()}
    model = Classifier(ModelSpec.model_validate(facts), {name: torch.tensor(array) for name, array in arrays.items()})
    val, val_texts = _labelled(corpus, "val")
    with naming(corpus.path):
        guesses = calibrated(model, val, Classifier.transcribe)
    right, chance = held_out.argmax(1) == labels, 100 * float(np.bincount(labels).max()) / len(labels)
    summary = {
        "trials": len(train),
        "phrases": len(phrases),
        "cross_validated_accuracy": _percent(right),
        "chance": chance,
        "val_accuracy": _percent(np.equal(guesses, val_texts)) if guesses else None,
        "seconds": time.time() - started,
    }
    settings = config.model_dump(mode="json", include=OWN_SETTINGS) | {"classifier": True}
    model.save(out, {CONFIG_FILE: yaml.safe_dump(settings), SUMMARY_FILE: json.dumps(summary, indent=2)})
    score = f", {summary['val_accuracy']:.1f}% on val" if guesses else ""
    logger.info("Saved %s: %.1f%% right in cross-validation%s; chance is %.1f%%", out, _percent(right), score, chance)
    if binom.sf(right.sum() - 1, len(labels), chance / 100) > CLEARLY:
        logger.warning("That is not clearly above chance: these trials may carry nothing about their phrases")
    return model


def _percent(right: np.ndarray) -> float:
    return 100 * float(np.mean(right))


def _labelled(corpus: Corpus, split: str) -> tuple[Corpus, list[str]]:
    trials = corpus.select(split)
    texts = [normalise(text or "") for text in trials.column("text")]
    return trials.take(index for index, text in enumerate(texts) if text), list(filter(None, texts))


def _fit(train: Corpus, labels: np.ndarray, raw: RawSpec, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The classifier's arrays, and each trial's held-out scores."""

    def activity(index: int) -> Activity:
        return Activity.of(train[index], raw)

    # Trials are filtered afresh in each pass, so that memory does not grow with their length.
    levels = np.array(in_threads(lambda index: activity(index).levels(), len(train), "measuring"))
    rise = np.median(levels[:, 1] - levels[:, 0], axis=0)
    sittings = list(zip(train.column("session"), train.column("subject"), strict=True))
    members = defaultdict(list)
    for index, sitting in enumerate(sittings):
        members[sitting].append(index)
    gains = {sitting: session_gains(list(levels[indices]), rise) for sitting, indices in members.items()}

    def scaled(index: int) -> Activity:
        return activity(index).scaled(gains[sittings[index]])

    every = int(train.frames.sum() * len(raw.channels) / VIEWER_VALUES) + 1
    viewer = Viewer.fit(in_threads(lambda index: scaled(index * every), -(-len(train) // every), "locating"), seed)
    views = in_threads(lambda index: viewer.views(scaled(index)), len(train), "describing")
    stacked = [np.stack(view) for view in zip(*views, strict=True)]  # each (trials, features)
    # Artefacts give values far outside the usual range, which would outvote every other feature.
    edges = [np.quantile(view, [0.01, 0.99], axis=0).astype(np.float32) for view in stacked]
    limits = [
        low_high + np.outer([-MARGIN, MARGIN], np.diff(low_high, axis=0)).astype(np.float32) for low_high in edges
    ]
    fitted = fit_discriminant([view.clip(*limit) for view, limit in zip(stacked, limits, strict=True)], labels)
    scores = fitted.held_out
    within = score_spread(scores - np.stack([scores[labels == label].mean(0) for label in np.unique(labels)])[labels])
    shared = Counter(session for session, _ in gains)
    by_name = {session: row for (session, _), row in gains.items()}
    return asdict(viewer) | {
        "weight": fitted.weight.astype(np.float32),
        "bias": fitted.bias,
        "limits": np.concatenate(limits, axis=1),
        "usual_rise": rise,
        "usual_scores": scores.mean(0),
        "least_spread": np.array(within + LEAST_VARIETY * (score_spread(scores) - within)),
        "session_gains": np.stack([by_name[session] for session in train.sessions]),
        "session_shift": np.zeros((len(train.sessions), len(fitted.bias))),
        # A name that is empty, or that several people share, does not say which sitting a later trial is from.
        "session_known": np.array([bool(session) and shared[session] == 1 for session in train.sessions], float),
    }, scores
