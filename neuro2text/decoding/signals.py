"""Neural signals through a model, as decoder input."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from neuro2text.corpus.cuts import CutOptions
from neuro2text.corpus.readers import table
from neuro2text.corpus.recordings import open_recording
from neuro2text.corpus.store import Corpus
from neuro2text.corpus.trial import Trial
from neuro2text.decoding.settings import InputKind
from neuro2text.decoding.transcribe import Classified
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.errors import InputError, naming, reading
from neuro2text.io.drafts import scratch_folder
from neuro2text.io.output import MANIFEST
from neuro2text.lm.store import LanguageModel
from neuro2text.models.calibration import calibrated
from neuro2text.models.model import Model, Trials, check_channels, check_rate, check_trial, column

LISTED_PHRASES = 30

logger = logging.getLogger(__name__)


def read_trials(path: Path, model: Model, split: str | None = None, rate: float | None = None) -> Trials:
    """A corpus, a table of trials, a BIDS folder, or a recording as one trial. The rate defaults to the model's."""
    wanted = model.spec.signal
    trials: Trials
    if _is_recording(path):
        if split is not None:
            raise InputError(f"{path}: a single recording has no splits")
        recording = open_recording(path, rate, wanted.rate).matching(wanted.channels, "the model")
        trials = [_with_notes(Trial(path.stem, recording.signal(), recording.rate), path)]
    elif path.is_file() or ((path / "dataset_description.json").exists() and not (path / MANIFEST).exists()):
        source = table.read(path, CutOptions(rate, default_rate=wanted.rate), wanted.channels)
        trials = [trial for trial in source.trials if split in (None, trial.split)]
    else:
        trials = Corpus.open(path).select(split=split)
    if not len(trials):
        raise InputError(f"{path}: it has no {split} trials")
    check_fit(trials, model, path)
    return trials


def check_fit(trials: Trials, model: Model, source: object) -> None:
    """Refuses another rate, or a corpus's other channels, before any work is done."""
    check_channels(trials, model.spec)
    with naming(source):
        for rate in set(column(trials, "rate")):
            check_rate(rate, model.spec.signal.rate)
        if isinstance(trials, Corpus):
            check_trial(trials[0], model.spec.signal)


def _is_recording(path: Path) -> bool:
    return path.suffix in table.FOLDER_RECORDINGS if path.is_dir() else not table.is_trial_table(path)


def _with_notes(trial: Trial, path: Path) -> Trial:
    """An .npz may hold its `sentence` and `session`."""
    if path.suffix.lower() != ".npz":
        return trial
    with reading(path, "a recording"), np.load(path) as arrays:
        notes = {name: str(arrays[name].astype(str).item()) for name in ("sentence", "session") if name in arrays}
    return replace(trial, text=notes.get("sentence"), session=notes.get("session", ""))


def read_signals(
    path: Path, model: Model, split: str | None, lm: Path | None = None, calibrate: bool = True
) -> Utterances:
    utterances = encode(read_trials(path, model, split), model, str(path), lm, calibrate)
    if _is_recording(path):
        del utterances.items[0].labels["split"]  # a lone recording belongs to none
    return utterances


def encode(trials: Trials, model: Model, source: str, lm: Path | None = None, calibrate: bool = True) -> Utterances:
    """Posteriors from a phoneme model, scored phrases from a classifier, and a character or word model's own text."""
    allowed = _allowed_phrases(model, lm)

    def outputs(model: Model, trials: Trials) -> list[Utterance]:
        if model.spec.phrases:
            return [_ranked(model.spec.phrases, row, allowed) for row in model.phrase_log_probs(trials)]  # type: ignore[attr-defined]
        if model.units == "phonemes":
            return [Utterance("", log_probs=log_probs) for log_probs in model.trial_log_probs(trials)]
        return [Utterance("", texts=[text]) for text in _own_text(trials, model, lm)]

    with naming(source):
        found = calibrated(model, trials, outputs) if calibrate else outputs(model, trials)
    columns = [column(trials, name) for name in ("id", "text", "phonemes", "session", "split")]
    items = []
    for item, name, text, phonemes, session, split in zip(found, *columns, strict=True):
        labels = {"session": session, "split": split, "new_session": session not in model.sessions}
        labels = {key: value for key, value in labels.items() if value}
        phonemes = tuple(phonemes) if phonemes else None
        items.append(replace(item, id=name, sentence=text, reference_phonemes=phonemes, labels=labels))
    if model.spec.phrases:
        return Classified(source, "candidates", items)
    kind: InputKind = "posteriors" if model.units == "phonemes" else "candidates"
    return Utterances(source, kind, items, tuple(model.tokens), model.frame_seconds)


def _allowed_phrases(model: Model, lm: Path | None) -> list[int]:
    """A language model narrows a classifier's phrases to those in its own words."""
    phrases = model.spec.phrases
    if lm is None or not phrases:
        return list(range(len(phrases)))
    words = LanguageModel.load(lm).word_ids
    if not (
        allowed := [index for index, phrase in enumerate(phrases) if all(word in words for word in phrase.split())]
    ):
        raise InputError(f"{lm}: it has none of the model's phrases, such as {phrases[0]!r}")
    if barred := [phrase for index, phrase in enumerate(phrases) if index not in allowed]:
        logger.warning(
            "%s lacks %d of the model's phrases, which are left out: %s", lm, len(barred), ", ".join(barred[:8])
        )
    return allowed


def _ranked(phrases: tuple[str, ...], log_probs: np.ndarray, allowed: list[int]) -> Utterance:
    best = sorted(allowed, key=lambda index: -log_probs[index])[:LISTED_PHRASES]
    return Utterance("", texts=[phrases[index] for index in best], scores=log_probs[best].tolist())


def _own_text(trials: Trials, model: Model, lm: Path | None) -> list[str]:
    if lm is None or not model.takes_character_lm:
        return model.transcribe(trials)
    from neuro2text.ngram.arpa import write_arpa

    stored = LanguageModel.load(lm)
    if stored.kenlm:
        return model.transcribe(trials, stored.kenlm.path)
    with scratch_folder() as folder:
        write_arpa(stored.words, stored.ngram, folder / "lm.arpa")
        return model.transcribe(trials, folder / "lm.arpa")
