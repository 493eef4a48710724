"""Trains the encoder-decoder to restore sentences whose phonemes were corrupted as a recogniser would."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from neuro2text.errors import InputError
from neuro2text.io.config import Config
from neuro2text.lm.sentences import Sentences
from neuro2text.ngram.model import END as TEXT_END
from neuro2text.ngram.model import SPECIAL_WORDS
from neuro2text.seq2seq.model import Entry, Seq2Seq
from neuro2text.seq2seq.network import END, NetworkConfig
from neuro2text.seq2seq.symbols import Heard
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import SIL
from neuro2text.training.config import OptimiserConfig
from neuro2text.training.text_loop import fit_text_model

Corrupt = Callable[[Sequence[str], np.random.Generator], Sequence[str]]

logger = logging.getLogger(__name__)


class Seq2SeqConfig(Config):
    network: NetworkConfig = NetworkConfig()
    lr: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.05
    warmup_steps: NonNegativeInt = 50
    steps: PositiveInt = 5000
    batch_size: PositiveInt = 64
    most_words: PositiveInt = 30_000
    longest_sentence: PositiveInt = 16  # words
    rival_words: PositiveInt = 1500  # drawn at each step, to stand in for the whole vocabulary in the softmax
    seed: NonNegativeInt = 0


def new_model(sentences: Sentences, config: Seq2SeqConfig) -> Seq2Seq:
    """An untrained model whose vocabulary is the text's commonest words that can be pronounced."""
    counts = np.bincount(sentences.ids, minlength=len(sentences.words))
    ranked = [index for index in np.argsort(-counts, kind="stable") if index >= len(SPECIAL_WORDS)][: config.most_words]
    found = english().pronounce(sentences.words[index] for index in ranked)
    entries = [
        Entry(word, found[word][0], int(counts[index])) for index in ranked if found[word := sentences.words[index]]
    ]
    torch.manual_seed(config.seed)
    return Seq2Seq(config.network, [Entry("", (), int(counts[TEXT_END])), *entries])


def train(model: Seq2Seq, sentences: Sentences, corrupt: Corrupt, config: Seq2SeqConfig) -> None:
    lessons = _Lessons(model, sentences, corrupt, config)
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    logger.info("Training %s parameters on %s sentences", f"{parameters:,}", f"{sum(map(len, lessons.groups)):,}")
    optimiser = OptimiserConfig(lr=config.lr, weight_decay=config.weight_decay, warmup_steps=config.warmup_steps)
    fit_text_model(model.network, lessons.loss, config.steps, optimiser)


class _Lessons:
    """Batches of sentences with one number of words, so that the decoder's side has no padding."""

    def __init__(self, model: Seq2Seq, sentences: Sentences, corrupt: Corrupt, config: Seq2SeqConfig) -> None:
        self.model, self.sentences, self.corrupt, self.config = model, sentences, corrupt, config
        known = {entry.word: index for index, entry in enumerate(model.entries)}
        self.renumbered = np.array([known.get(word, -1) for word in sentences.words], np.int32)
        self.renumbered[: len(SPECIAL_WORDS)] = END
        usable = np.minimum.reduceat(self.renumbered[sentences.ids], sentences.starts) >= 0
        usable &= sentences.lengths <= config.longest_sentence
        if not usable.any():
            cause = f"no sentence has only English words that the model knows, and at most {config.longest_sentence}"
            raise InputError(f"{sentences.source}: {cause}")
        self.groups = [np.flatnonzero(usable & (sentences.lengths == n)) for n in np.unique(sentences.lengths[usable])]
        self.shares = np.array([len(group) for group in self.groups]) / usable.sum()
        self.frequencies = model.network.log_frequencies.exp().cpu().numpy()
        self.rival_chances = np.minimum(config.rival_words * self.frequencies**0.5 / np.sum(self.frequencies**0.5), 1)

    def loss(self, step: int) -> Tensor:
        generator, network = np.random.default_rng([self.config.seed, step]), self.model.network
        group = self.groups[generator.choice(len(self.groups), p=self.shares)]
        rows = [self.sentences.word_ids(index) for index in generator.choice(group, self.config.batch_size)]
        words = self.renumbered[np.stack(rows)]  # (sentences, words)
        spoken = [[phone for word in row for phone in (*self.model.entries[word].phones, SIL)] for row in words]
        heard = Heard.of([self.corrupt(phonemes, generator) for phonemes in spoken], self.model.device)

        # A sampled softmax: each word's logit is lowered by the log of its chance of being in the sample.
        framed = np.pad(words, [(0, 0), (1, 1)], constant_values=END)
        rivals = np.flatnonzero(generator.random(len(self.frequencies)) < self.rival_chances)
        sample = np.union1d(framed, rivals)
        chances = 1 - (1 - self.rival_chances[sample]) * np.exp(-self.frequencies[sample] * framed.size)
        sampled, places, corrections = (
            torch.from_numpy(array).to(self.model.device)
            for array in (sample, np.searchsorted(sample, framed), np.log(chances, dtype=np.float32))
        )
        vectors = network.word_vectors(sampled)
        states = network.decode(vectors[places[:, :-1]], network.encode(heard), heard.word_numbers)
        logits = torch.nn.functional.linear(states, vectors, network.log_frequencies[sampled] - corrections)
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), places[:, 1:].flatten())
