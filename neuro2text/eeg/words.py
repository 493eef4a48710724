"""Which word or phoneme of a closed set a trial holds, and which phonological categories. One model a person."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.eeg import spectra
from neuro2text.eeg.accuracy import PREDICTIONS, Predictions, classes_of
from neuro2text.eeg.config import IDLE, WordsConfig
from neuro2text.eeg.linear import COVARIANCES, Features, class_scores, describe_all, fold_features
from neuro2text.eeg.phonology import category_labels
from neuro2text.eeg.plots import plot_confusions, plot_scores
from neuro2text.eeg.splits import make_folds
from neuro2text.eeg.tables import score_table
from neuro2text.eeg.trials import Unsuited, common_rate, conditions, each_person, in_time_order, is_idle, load_signals
from neuro2text.eeg.trust import judge
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.report.blocks import Block, Notice, Picture, Section
from neuro2text.text.normalise import one_spelling
from neuro2text.text.pronounce import english

PROMPT = "word or phoneme"
PARTS = 5  # of a trial, each with its own band power
SLOW_RATE = 16  # means a second in the slow wave
MOST_CLASSES = 500


def analyse(corpus: Corpus, config: WordsConfig, out: Path) -> dict[str, Any]:
    by_condition = {
        name: labelled
        for name, trials in conditions(in_time_order(corpus), config.conditions).items()
        if len(labelled := _closed_set(trials)) and (config.conditions or not is_idle(name, IDLE))
    }
    if not by_condition:
        raise Unsuited(corpus, "classifying words needs a closed set: two or more texts, each in several trials")
    tasks = {name: predict(name, trials, config) for name, trials in by_condition.items()}
    pooled = {name: [task.score(config.seed) for task in own] for name, own in tasks.items()}
    personal = {
        name: [own[0].score(config.seed, subject) for subject in subjects]
        for name, own in tasks.items()
        if len(subjects := dict.fromkeys(own[0].corpus.column("subject"))) > 1
    }
    scores = [each for group in (*pooled.values(), *personal.values()) for each in group]
    judge(scores)
    write_jsonl(out / PREDICTIONS, (row for own in tasks.values() for task in own for row in task.rows()))
    plot_scores(out / "scores.png", pooled)
    plot_confusions(out / "confusion.png", {name: (own[0].classes, own[0].confusion()) for name, own in tasks.items()})
    if personal:
        plot_scores(out / "people.png", personal, "subject")
    unlearnt = [name for name, own in tasks.items() if _share_untrained(own[0]) > 0.5]
    return {"scores": scores, "conditions": {name: own[0] for name, own in pooled.items()}, "untrained": unlearnt}


def _closed_set(corpus: Corpus) -> Corpus:
    """The labelled trials of those people who have several texts, most of which come more than once."""
    keys = list(zip(corpus.column("subject"), one_spelling(corpus.column("text")), strict=True))
    repeats: dict[str, list[int]] = {}
    for (subject, text), count in Counter(keys).items():
        repeats.setdefault(subject, []).extend([count] if text else [])
    closed = {subject for subject, counts in repeats.items() if len(counts) > 1 and np.median(counts) >= 2}
    return corpus.take(trial for trial, (subject, text) in enumerate(keys) if text and subject in closed)


def _describe(signal: np.ndarray, rate: float, seconds: float) -> Features:
    features = {
        "band power": spectra.log_power(signal, rate, spectra.BANDS[::2]),
        "spectrum": spectra.log_power(signal, rate, spectra.FINE_BANDS),
        "power in time": spectra.power_in_time(signal, rate, PARTS),
        "slow wave": spectra.slow_wave(signal, round(rate / SLOW_RATE), int(seconds * SLOW_RATE) or 1),
    }
    if signal.shape[1] <= spectra.MOST_COVARYING_CHANNELS:
        features[COVARIANCES] = spectra.covariances(signal, rate)
    return features


def predict(condition: str, corpus: Corpus, config: WordsConfig) -> list[Predictions]:
    """The prompts' predictions, then each category's."""
    texts, rate = one_spelling(corpus.column("text")), common_rate(corpus)
    tasks = [Predictions(PROMPT, condition, corpus, *classes_of(texts))]
    if len(tasks[0].classes) > MOST_CLASSES:
        raise Unsuited(corpus, f"it has {len(tasks[0].classes):,} texts; a closed set has at most {MOST_CLASSES}")
    if config.categories:
        given = zip(corpus.column("phonemes"), texts, strict=True)
        categories = category_labels([phonemes or english().phonemes(text) for phonemes, text in given])
        tasks += [Predictions(name, condition, corpus, ["no", "yes"], has) for name, has in categories.items()]
    personal = [(own, make_folds(corpus.take(own), config.split, tasks[0].labels[own])) for own in each_person(corpus)]
    for own, folds in progress(personal, f"words, {condition}"):
        signals = load_signals(corpus.take(own), rate)
        describe = partial(_describe, rate=rate, seconds=np.median([len(signal) for signal in signals]) / rate)
        features = describe_all(signals, describe)
        for fold in folds:
            training, tested = fold_features(signals, features, describe, fold, config.seed)
            for task in tasks:
                scores = class_scores(training, task.labels[own][fold.train], tested, len(task.classes))
                task.add(fold.within(own), *np.split(scores.argmax(1), 2))
    return tasks


def _share_untrained(task: Predictions) -> float:
    """Of the test trials, those whose label no training trial has."""
    return float(
        np.mean([task.labels[trial] not in task.labels[held.fold.train] for trial, held in task.held_out.items()])
    )


def sections(results: dict[str, Any], out: Path) -> list[Section]:
    pooled = [each for each in results["scores"] if each["subject"] is None]
    personal = [each for each in results["scores"] if each["subject"] is not None]
    blocks: list[Block] = [
        Notice(
            f"In {name}, most labels were recorded in a single stretch, where drift cannot be told from the label. "
            "A stretch is never divided between training and test, so they could not be learnt. If the trials were "
            "in fact interleaved, list them in the order in which they were recorded."
        )
        for name in results["untrained"]
    ]
    blocks += [
        score_table(pooled, "Balanced accuracy in percent, with one model a person."),
        Picture(out / "scores.png", "The prompt, and whether it has a sound of each category."),
        Picture(out / "confusion.png", "Held-out predictions of the prompt."),
    ]
    if personal:
        blocks += [Picture(out / "people.png", "The prompt, person by person."), score_table(personal, "By person.")]
    return [Section("Words and phonemes", blocks)]
