"""Who a trial comes from, in each condition: from all channels, and from each one alone."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.eeg import published, spectra
from neuro2text.eeg.accuracy import PREDICTIONS, Predictions, classes_of
from neuro2text.eeg.config import SpeakerConfig
from neuro2text.eeg.faults import KINDS, with_fault
from neuro2text.eeg.linear import COVARIANCES, Features, describe_all, discriminant, fold_features
from neuro2text.eeg.plots import plot_confusions, plot_scores, plot_tsne
from neuro2text.eeg.splits import make_folds
from neuro2text.eeg.tables import score_table
from neuro2text.eeg.trials import Unsuited, common_rate, conditions, groups, in_time_order, load_signals
from neuro2text.eeg.trust import Score, judge
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.report.blocks import Block, Notice, Picture, Section

ONE_SITTING, ACROSS_SESSIONS = "within one sitting", "across sessions"
CAP_FIT = f"Training and test are {ONE_SITTING}, where the fit of the cap can stand in for identity."
PARTS = "all channels", "one channel", "published"
SHRINKAGE, ONE_CHANNEL_SHRINKAGE = 2.0, 0.05
MOST_FAULTY_VALUES = 60_000_000  # bounds the memory of the training trials' faulty copies


def analyse(corpus: Corpus, config: SpeakerConfig, out: Path) -> dict[str, Any]:
    by_condition = {
        name: trials
        for name, trials in conditions(in_time_order(corpus), config.conditions).items()
        if len(set(trials.column("subject"))) > 1
    }
    if not by_condition:
        raise Unsuited(corpus, "telling people apart needs two or more subjects in one condition")
    found: dict[str, dict[str, Any]] = {}
    tasks, scores, confusions, points = [], [], {}, {}
    for name, trials in by_condition.items():
        (whole, *singles), points[name] = predict(name, trials, config)
        protocol = published.predict(name, trials, config.published, config.seed) if config.published else []
        parts: list[list[Score]] = [
            [task.score(config.seed) | {"part": part} for task in group]
            for part, group in zip(PARTS, ([whole], singles, protocol), strict=True)
        ]
        [score], ranked, replicated = parts
        ranked.sort(key=lambda each: -each["value"])
        found[name] = {
            "accuracy": score["accuracy"],
            "single_channel_mean": float(np.mean([each["accuracy"] for each in ranked])),
            "scope": _scope(whole),
            "all_channels": score,
            "channels": ranked,
            "published": replicated,
        }
        tasks += [whole, *singles, *protocol]
        scores += [score, *ranked, *replicated]
        confusions[name] = whole.classes, whole.confusion()
    judge(scores)
    write_jsonl(out / PREDICTIONS, (row for task in tasks for row in task.rows()))
    plot_confusions(out / "confusion.png", confusions)
    plot_scores(out / "channels.png", {name: each["channels"] for name, each in found.items()})
    plot_tsne(out / "tsne.png", points, config.seed)
    means = {key: float(np.mean([each[key] for each in found.values()])) for key in ("accuracy", "single_channel_mean")}
    scope = ONE_SITTING if any(each["scope"] == ONE_SITTING for each in found.values()) else ACROSS_SESSIONS
    return means | {"scope": scope, "scores": scores, "conditions": found}


def _describe(signal: np.ndarray, rate: float) -> Features:
    features = {"spectrum": spectra.log_power(signal, rate, spectra.FINE_BANDS)}
    if signal.shape[1] <= spectra.MOST_COVARYING_CHANNELS:
        features[COVARIANCES] = spectra.covariances(signal, rate)
    return features


def predict(
    condition: str, corpus: Corpus, config: SpeakerConfig
) -> tuple[list[Predictions], tuple[np.ndarray, list[str]]]:
    """Predictions from all channels and then from each; and the last fold's features with their people, to plot."""
    folds, rate = make_folds(corpus, config.split), common_rate(corpus)
    signals, describe = load_signals(corpus, rate), partial(_describe, rate=rate)
    features, (people, labels) = describe_all(signals, describe), classes_of(corpus.column("subject"))
    tasks = [Predictions(name, condition, corpus, people, labels) for name in ("all channels", *corpus.info.channels)]
    generator = np.random.default_rng(config.seed)
    for fold in progress(folds, f"speaker, {condition}"):
        count = min(KINDS * len(fold.train), MOST_FAULTY_VALUES // sum(kind[0].size for kind in features.values()))
        copied = np.resize(generator.permutation(fold.train), count)
        faulty = (with_fault(signals[trial], rate, generator) for trial in copied)
        training, tested = fold_features(signals, features, describe, fold, config.seed, describe_all(faulty, describe))
        taught = labels[np.concatenate([fold.train, copied])]
        known, unknown = (np.hstack(list(side.values())) for side in (training, tested))
        tasks[0].add(fold, *np.split(discriminant(known, taught, unknown, SHRINKAGE), 2))
        by_channel = (np.split(side["spectrum"], len(tasks) - 1, axis=1) for side in (training, tested))
        # One channel has little to spare: its clean trials weigh as much as the faulty ones.
        rows = np.r_[np.resize(np.arange(len(fold.train)), max(count, len(fold.train))), len(fold.train) : len(taught)]
        for task, learnt, shown in zip(tasks[1:], *by_channel, strict=True):
            task.add(fold, *np.split(discriminant(learnt[rows], taught[rows], shown, ONE_CHANNEL_SHRINKAGE), 2))
    return tasks, (unknown[: len(fold.test)], [people[label] for label in labels[fold.test]])


def _scope(task: Predictions) -> str:
    sitting = groups(task.corpus, "subject", "session")
    shared = any(sitting[trial] in sitting[held.fold.train] for trial, held in task.held_out.items())
    return ONE_SITTING if shared else ACROSS_SESSIONS


def sections(results: dict[str, Any], out: Path) -> list[Section]:
    main, singles, replicated = ([each for each in results["scores"] if each["part"] == part] for part in PARTS)
    mean = f"One channel alone gets {results['single_channel_mean']:.1f}% on average."
    blocks: list[Block] = [Notice(CAP_FIT)] if results["scope"] == ONE_SITTING else []
    blocks += [
        score_table(main, f"Balanced accuracy in percent, {results['scope']}, without DC offsets. {mean}"),
        Picture(out / "confusion.png", "Held-out predictions from all channels."),
        Picture(out / "tsne.png", "t-SNE of the last test fold's features, which were made without its labels."),
        Picture(out / "channels.png", "Each channel alone, ranked."),
        score_table(singles, "Each channel alone."),
    ]
    if replicated:
        protocol = "30-120 Hz, epochs of up to 2 s, a separable-convolution network with squared hinge loss"
        blocks.append(score_table(replicated, f"The published protocol: {protocol}, five folds in time order."))
    return [Section("Who is speaking", blocks)]
