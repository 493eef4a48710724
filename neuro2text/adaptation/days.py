"""Recalibrating a model to the sessions of a corpus, one after another."""

import logging
from collections.abc import Sequence
from pathlib import Path

from neuro2text.adaptation.config import AdaptConfig
from neuro2text.adaptation.recalibrator import Recalibrator
from neuro2text.corpus.store import Corpus
from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.signals import check_fit
from neuro2text.errors import InputError
from neuro2text.io.output import MANIFEST
from neuro2text.io.progress import progress
from neuro2text.io.text_files import read_text
from neuro2text.models.model import SPEC_FILE, Model

NOTE_SUFFIXES = (".json", ".yaml", ".csv", ".txt", ".md")
logger = logging.getLogger(__name__)


def choose_trials(
    corpus: Corpus, model: Model, sessions: Sequence[str] | None, split: str | None, labelled: bool
) -> Corpus:
    """Without `sessions`, those that the model has not seen."""
    if unknown := [session for session in sessions or () if session not in corpus.sessions]:
        raise InputError(f"{corpus.path}: it has no session {unknown[0]}; its latest is {corpus.sessions[-1]}")
    if not (sessions := sessions or [session for session in corpus.sessions if session not in model.sessions]):
        raise InputError(f"{corpus.path}: the model knows all of its sessions; name one with --session")
    chosen = corpus.select(split, sessions)
    if labelled:
        chosen = chosen.take(index for index, text in enumerate(chosen.column("text")) if text)
    if not len(chosen):
        wanted = " ".join(filter(None, ["labelled" * labelled, split, "trials"]))
        raise InputError(f"{corpus.path}: session {sessions[0]} has no {wanted}; see the options --split and --lm")
    check_fit(chosen, model, corpus.path)
    return chosen


def adapt(
    model: Model,
    corpus: Corpus,
    decoder: Decoder | None = None,
    config: AdaptConfig | None = None,
    most: int | None = None,
) -> Model:
    """A copy of the model after the first `most` trials of each session. With a decoder, no label is read."""
    for session in corpus.sessions:
        trials = corpus.select(sessions=[session])
        trials = trials.take(range(len(trials))[:most])
        recalibrator = Recalibrator(model, session, config)
        for trial in progress(trials, session, unit="trial"):
            if decoder:
                recalibrator.decode_and_learn(trial, decoder)
            else:
                recalibrator.learn(trial)
        counts = f"{recalibrator.learned} of {len(trials)}"
        logger.info(
            "%s: learned from %s trials, and kept %.0f%% of the change", session, counts, 100 * recalibrator.share
        )
        model = recalibrator.model
    return model


def save_adapted(model: Model, source: Path, out: Path) -> None:
    """In the place of the model that it was loaded from, it keeps that one's record of training."""
    is_in_place = out.exists() and source.exists() and out.samefile(source)
    files = [path for path in out.iterdir() if path.suffix in NOTE_SUFFIXES] if is_in_place else []
    model.save(out, {path.name: read_text(path) for path in files if path.name not in (MANIFEST, SPEC_FILE)})
