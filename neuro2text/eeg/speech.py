"""Speech or idle, window by window. Whole trials are split, so that overlapping windows stay on one side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.store import Corpus, spread_evenly
from neuro2text.eeg.accuracy import PREDICTIONS, Predictions
from neuro2text.eeg.config import Method, SpeechConfig, SplitConfig, WindowsConfig
from neuro2text.eeg.plots import MOST_POINTS, plot_scores, plot_tsne
from neuro2text.eeg.speech_models import Windowing, train_models
from neuro2text.eeg.splits import Fold, make_folds
from neuro2text.eeg.tables import score_table
from neuro2text.eeg.trials import (
    Unsuited,
    common_rate,
    condition_names,
    each_person,
    groups,
    in_time_order,
    is_idle,
    speech_conditions,
)
from neuro2text.eeg.trust import Score, judge, noise_like
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.report.blocks import Block, Notice, Picture, Section, Table

CLASSES = ("idle", "speech")
METRICS = ("accuracy", "precision", "recall", "f1")
SHORTEST_WINDOW = 8  # samples

Points = dict[str, tuple[np.ndarray, list[str]]]


def analyse(corpus: Corpus, config: SpeechConfig, out: Path) -> dict[str, Any]:
    corpus, methods = in_time_order(corpus), list(dict.fromkeys(config.methods))
    tasks: dict[str, list[Predictions]] = {}
    shown: Points = {}
    for condition in speech_conditions(corpus, config.speech, config.idle):
        trials, speech, grid = speech_and_idle(corpus, [condition], config)
        tasks[condition] = [Predictions(method, condition, trials, CLASSES, speech) for method in methods]
        folds = [
            fold.within(own)
            for own in each_person(trials)
            for fold in two_sided_folds(trials.take(own), speech[own], config.split)
        ]
        for fold in progress(folds, f"speech or idle, {condition}"):
            points = predict_fold(tasks[condition], methods, fold, grid, config)
            title = ", ".join(filter(None, [condition, trials.column("subject")[fold.test[0]]]))
            shown = shown or {f"{method}: {title}": each for method, each in points.items()}
    by_condition = {name: [window_score(task, config.seed) for task in own] for name, own in tasks.items()}
    scores = [each for own in by_condition.values() for each in own]
    judge(scores)
    write_jsonl(out / PREDICTIONS, (row for own in tasks.values() for task in own for row in task.rows()))
    plot_scores(out / "scores.png", by_condition)
    plot_tsne(out / "tsne.png", shown, config.seed)
    return {"scores": scores}


def speech_and_idle(
    corpus: Corpus, spoken: Sequence[str], config: WindowsConfig
) -> tuple[Corpus, np.ndarray, Windowing]:
    """The trials that hold a window, of people who have both kinds; 1 for each that is speech; and the windows."""
    common_rate(corpus)
    if len(rates := set(corpus.column("rate"))) > 1:
        raise Unsuited(corpus, f"its rates run from {min(rates):g} to {max(rates):g} Hz; windows need one rate")
    if (grid := Windowing.of(config, rates.pop())).size < SHORTEST_WINDOW:
        raise Unsuited(corpus, f"a window has {grid.size} samples at its rate; set a longer one")
    names, people = condition_names(corpus, config.idle), groups(corpus, "subject")
    speech = np.isin(names, spoken) & (corpus.frames >= grid.size)
    idle = np.array([is_idle(name, config.idle) for name in names]) & (corpus.frames >= grid.size)
    kept = (speech | idle) & np.isin(people, people[speech]) & np.isin(people, people[idle])
    if not kept.any():
        raise Unsuited(corpus, f"nobody has both {' or '.join(spoken)} and idle trials of {config.window:g} s or more")
    return corpus.take(np.flatnonzero(kept)), speech[kept].astype(int), grid


def two_sided_folds(corpus: Corpus, speech: np.ndarray, split: SplitConfig) -> list[Fold]:
    """Folds that train on both classes. All are tested if the last holds only one."""
    for config in (split, split.model_copy(update={"test": "all"})):
        folds = [fold for fold in make_folds(corpus, config, speech) if np.ptp(speech[fold.train])]
        if len({label for fold in folds for label in speech[fold.test]}) == 2:
            return folds
    raise Unsuited(corpus, "no split has speech and idling on both sides; each needs two separate stretches or more")


def predict_fold(
    tasks: Sequence[Predictions], methods: Sequence[Method], fold: Fold, grid: Windowing, config: WindowsConfig
) -> Points:
    """Adds each method's predictions to its task. Returns the features of some test windows, to plot."""
    corpus, speech = tasks[0].corpus, tasks[0].labels
    training, tested = ([corpus[trial].features for trial in side] for side in (fold.train, fold.test))
    models = train_models(methods, training, speech[fold.train], grid, config)
    guesses: list[list[np.ndarray]] = [[] for _ in models]
    features: list[list[np.ndarray]] = [[] for _ in models]
    for signal in (*tested, *noise_like(tested, training, config.seed)):
        windows = models[0].whitener(grid.cut(signal))
        for model, own_guesses, own_features in zip(models, guesses, features, strict=True):
            margins, hidden = model.outputs(windows)
            own_guesses.append(margins > 0)
            own_features.append(hidden[spread_evenly(len(hidden), MOST_POINTS // len(tested) + 1)])
    points = {}
    for task, own_guesses, own_features in zip(tasks, guesses, features, strict=True):
        task.add(fold, own_guesses[: len(tested)], own_guesses[len(tested) :])
        names = [CLASSES[label] for label, rows in zip(speech[fold.test], own_features, strict=False) for _ in rows]
        points[task.name] = np.concatenate(own_features[: len(tested)]), names
    return points


def window_score(task: Predictions, seed: int) -> Score:
    """With the margins of the confusion matrix fixed, every metric rises with the hits, so one test serves them all."""
    confusion = task.confusion()
    independent = np.outer(confusion.sum(1), confusion.sum(0)) / confusion.sum()
    controls = {"by_chance": _metrics(independent), "from_noise": _metrics(task.confusion(noise=True))}
    return task.score(seed) | _metrics(confusion) | controls | {"windows": int(confusion.sum())}


def _metrics(confusion: np.ndarray) -> dict[str, float]:
    hits, called, spoken = confusion[1, 1], confusion[:, 1].sum(), confusion[1].sum()
    shares = confusion.trace() / confusion.sum(), hits / (called or 1), hits / spoken, 2 * hits / (called + spoken)
    return {name: 100 * float(share) for name, share in zip(METRICS, shares, strict=True)}


def metrics_table(scores: Sequence[Score]) -> Table:
    sources = {"EEG": None, "chance": "by_chance", "noise input": "from_noise"}
    rows = [
        [each["name"], each["condition"], source, *((each[key] if key else each)[metric] for metric in METRICS)]
        for each in scores
        for source, key in sources.items()
    ]
    caption = "In percent, with speech as the positive class. Chance says speech as often as the method does."
    return Table(["method", "condition", "from", "accuracy", "precision", "recall", "F1"], rows, caption)


def sections(results: dict[str, Any], out: Path) -> list[Section]:
    blocks: list[Block] = [
        score_table(results["scores"], "Balanced accuracy over windows in percent, with one model a person."),
        Notice("Whatever else differs between the phases, such as the screen or muscle activity, counts as speech."),
        Picture(out / "scores.png", "Each condition against idling."),
        metrics_table(results["scores"]),
        Picture(out / "tsne.png", "t-SNE of what each method's last layer sees, in the first test fold."),
    ]
    return [Section("Speech or idle", blocks)]
