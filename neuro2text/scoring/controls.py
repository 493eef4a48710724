"""What a decoder's score would be without the information in the signal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.trial import Trial
from neuro2text.lm.store import LanguageModel
from neuro2text.ngram.model import END

GUESS_WORDS, GUESS_BEAM = 300, 8
MOST_SETS = 16  # each costs one pass of the model over the trials


def partners(groups: Sequence[str]) -> np.ndarray:
    """For each trial another one of its group, by a seeded cycle; a trial alone in its group takes the next trial."""
    names, found = np.array(groups), np.roll(np.arange(len(groups)), -1)
    for group in np.unique(names):
        if len(members := np.random.default_rng(0).permutation(np.flatnonzero(names == group))) > 1:
            found[members] = np.roll(members, 1)
    return found


def as_noise(trials: Sequence[Trial]) -> list[Trial]:
    """White noise with each trial's length, and its partner's channel means and deviations, which could hold a clue."""
    generator, noisy = np.random.default_rng(0), []
    for trial, other in zip(trials, partners([trial.session for trial in trials]), strict=True):
        noise, like = generator.standard_normal(trial.features.shape, np.float32), trials[other].features
        noisy.append(replace(trial, features=noise * like.std(0) + like.mean(0)))
    return noisy


def without_channels(trials: Sequence[Trial], channels: Sequence[int]) -> list[Trial]:
    """Takes those channels from another trial of the session: they look as usual, and say nothing of this sentence."""
    ablated = []
    for trial, other in zip(trials, partners([trial.session for trial in trials]), strict=True):
        features = trial.features.copy()
        features[:, channels] = np.resize(trials[other].features[:, channels], (len(features), len(channels)))
        ablated.append(replace(trial, features=features))
    return ablated


def channel_sets(info: CorpusInfo) -> dict[str, list[int]]:
    """The electrode arrays where there are several; otherwise single channels, or runs of neighbouring ones."""
    if len(set(info.groups)) > 1:
        return {name: np.flatnonzero(np.array(info.groups) == name).tolist() for name in dict.fromkeys(info.groups)}
    runs = np.array_split(np.arange(len(info.channels)), min(MOST_SETS, len(info.channels)))
    return {" to ".join(dict.fromkeys(info.channels[end] for end in run[[0, -1]])): run.tolist() for run in runs}


def likeliest_sentences(lm: LanguageModel, longest: int) -> list[str]:
    """The language model's best guess at a sentence of each length from 0 words up, among its commonest words."""
    common = np.array(list(lm.word_ids.values())[-GUESS_WORDS:], np.int32)
    beam, sentences = np.empty((1, 0), np.int32), [""]
    for _ in range(longest):
        grown = np.column_stack([beam.repeat(len(common), 0), np.tile(common, len(beam))])
        closed = np.pad(grown, [(0, 0), (0, 1)], constant_values=END)  # (sentences, words + 1)
        scores = lm.word_scores(closed.ravel()).reshape(closed.shape)
        sentences.append(" ".join(lm.words[word].lower() for word in grown[scores.sum(1).argmax()]))
        beam = grown[np.argsort(-scores[:, :-1].sum(1), kind="stable")[:GUESS_BEAM]]
    return sentences
