"""The published protocol for telling people apart, with folds that are contiguous in time."""

from collections.abc import Sequence

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.accuracy import Predictions, classes_of
from neuro2text.eeg.config import PublishedConfig, SplitConfig
from neuro2text.eeg.splits import make_folds
from neuro2text.eeg.trials import channel_places, load_signals
from neuro2text.eeg.trust import noise_like
from neuro2text.features.filters import band_pass, zero_phase
from neuro2text.io.progress import progress

RATE = 250
BAND, ORDER = (30, 120), 5
EPOCH, BASELINE, SHORTEST = 2 * RATE, RATE // 2, RATE // 4  # samples
FOLDS = SplitConfig(by="time", folds=5)


def epochs(signals: Sequence[np.ndarray], length: int) -> np.ndarray:
    """(trials, channels, length). A trial's first 500 ms are its baseline, which the epoch follows if there is room."""
    sections, cut = band_pass(*BAND, RATE, ORDER), []
    for signal in signals:
        filtered, start = zero_phase(signal, sections), min(BASELINE, len(signal) - length)
        cut.append((filtered[start : start + length] - filtered[:BASELINE].mean(0)).T)
    return np.stack(cut)


def predict(condition: str, corpus: Corpus, config: PublishedConfig, seed: int) -> list[Predictions]:
    """From all channels, then from each single one that was asked for. Nothing if the recordings are too coarse."""
    samples = (corpus.frames / corpus.column("rate") * RATE).astype(int)
    length = min(EPOCH, int(np.quantile(samples, 0.05)))
    if min(corpus.column("rate")) < 2 * BAND[1] or length < SHORTEST:
        return []
    from neuro2text.eeg.networks import network_outputs, squared_hinge, train_network

    corpus = corpus.take(np.flatnonzero(samples >= length))
    signals, (people, labels) = load_signals(corpus, RATE), classes_of(corpus.column("subject"))
    inputs, names = epochs(signals, length), corpus.info.channels
    picks = {"all channels": list(range(len(names)))}
    picks |= {names[place]: [place] for place in channel_places(corpus, config.channels)}
    tasks = [Predictions(f"published, {name}", condition, corpus, people, labels) for name in picks]
    for fold in progress(make_folds(corpus, FOLDS), f"published protocol, {condition}"):
        noise = noise_like([signals[trial] for trial in fold.test], [signals[trial] for trial in fold.train], seed)
        scale = np.median(inputs[fold.train].std(2), axis=0)[:, None]
        scale[scale == 0] = 1
        training, tested = (
            inputs[fold.train] / scale,
            np.concatenate([inputs[fold.test], epochs(noise, length)]) / scale,
        )
        for task, channels in zip(tasks, picks.values(), strict=True):
            network = train_network(
                "eegnet", training[:, channels], labels[fold.train], len(people), squared_hinge, config.steps, seed
            )
            task.add(fold, *np.split(network_outputs(network, tested[:, channels])[0].argmax(1), 2))
    return tasks
