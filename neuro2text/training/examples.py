"""The labelled trials of a corpus, and the batches that are made of them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from neuro2text.corpus.store import Corpus, spread_evenly
from neuro2text.errors import InputError
from neuro2text.models.batch import Batch, Speech, SpeechBatch, ctc_frames
from neuro2text.models.config import Units
from neuro2text.models.labels import Labels, labels_of
from neuro2text.models.model import Model
from neuro2text.text.error_rates import count_errors

CACHE_BYTES = 1400 << 20  # over all the processes of a node
VALIDATION_BATCH = 16
LENGTH_JITTER = 0.1  # lets a trial meet other neighbours in each epoch

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    corpus: Corpus
    labels: list[Labels]
    speech: list[Speech] | None = None  # the regression head's targets

    @classmethod
    def of(cls, corpus: Corpus, units: Units) -> Self:
        """Leaves out unlabelled trials."""
        pairs = zip(corpus.column("text"), corpus.column("phonemes"), strict=True)
        found = [labels_of(text, phonemes, units) for text, phonemes in pairs]
        kept = [index for index, labels in enumerate(found) if labels is not None]
        return cls(corpus.take(kept), [labels for labels in found if labels is not None])

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: list[int]) -> Self:
        speech = self.speech and [self.speech[index] for index in indices]
        return type(self)(self.corpus.take(indices), [self.labels[index] for index in indices], speech)

    def spread(self, count: int) -> Self:
        """At most `count` trials, evenly spaced."""
        return self.take(spread_evenly(len(self), count))

    @cached_property
    def needed_frames(self) -> np.ndarray:
        numbers = {token: number for number, token in enumerate(set().union(*self.labels), 1)}
        rows = (torch.tensor([[numbers[token] for token in row]]) for row in self.labels)
        return np.array([int(ctc_frames(row)) for row in rows])

    def error_rate(self, model: Model) -> float:
        """PER, CER or WER, by the model's units, with no language model."""
        return count_errors(self.labels, model.trial_tokens(self.corpus)).rate

    def that_it_can_spell(self, model: Model) -> Self:
        return self.take([index for index, labels in enumerate(self.labels) if {*labels} <= {*model.tokens}])

    @torch.no_grad()
    def regression_loss(self, model: Model) -> float:
        parts = [float(model.regression_head.loss(*encoded)) for _, encoded in self._encoded(model)]
        return sum(parts) / max(len(parts), 1)

    @torch.no_grad()
    def regression_targets(self, model: Model) -> list[np.ndarray]:
        """Each trial's speech as the model aligns it with the signal."""
        found: dict[int, Tensor] = {}
        for indices, encoded in self._encoded(model):
            found |= zip(indices, model.regression_head.targets(*encoded), strict=True)
        return [found[index].cpu().numpy() for index in range(len(self))]

    def _encoded(self, model: Model) -> Iterator[tuple[list[int], tuple[Tensor, Tensor | None, Tensor, Batch]]]:
        """Batches without augmentation: their trials' indices, and what the regression head reads."""
        network, batches = model.network.eval(), Batches(self, model, VALIDATION_BATCH, seed=0)
        for step in range(batches.per_epoch if len(self) else 0):
            layers, lengths = network.encode(batch := batches[step].to(model.device))
            yield batches.trials(step).tolist(), (layers[-1], network.logits(layers[-1]), lengths, batch)

    def that_fit(self, model: Model) -> tuple[Self, list[str]]:
        """The trials with enough output frames for their labels, and the ids of the others."""
        fits = model.network.output_lengths(torch.from_numpy(self.corpus.frames)).numpy() >= self.needed_frames
        short = self.corpus.take(np.flatnonzero(~fits).tolist()).column("id")
        cause = f"{len(short)} of {len(self)} training trials have more labels than output frames"
        named = ", ".join(short[:5]) + ", ..." * (len(short) > 5)
        if 2 * len(short) > len(self):
            raise InputError(f"{self.corpus.path}: {cause} ({named}); lower model.patch.stride")
        if short:
            logger.warning("%s and are left out: %s", cause, named)
        return self.take(np.flatnonzero(fits).tolist()), short


class Batches(Dataset[Batch]):
    """One process's share of each step's batch. It depends only on the seed and the step, so resuming is exact."""

    def __init__(self, examples: Examples, model: Model, size: int, seed: int) -> None:
        self.corpus, self.frames, self.seed = examples.corpus, examples.corpus.frames, seed
        self.speech = examples.speech
        token_index = {token: index for index, token in enumerate(model.tokens)}
        self.targets = [[token_index[token] for token in labels] for labels in examples.labels]
        self.sessions = [model.session_index(session) for session in self.corpus.column("session")]
        self.per_epoch = max(len(examples) // size, 1)
        self.rank, self.processes, self.cache_bytes = 0, 1, 0
        self._cache: dict[int, np.ndarray] = {}
        self._epoch, self._order = -1, list[np.ndarray]()

    def trials(self, step: int) -> np.ndarray:
        epoch, position = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            generator = np.random.default_rng([self.seed, epoch])
            jitter = generator.uniform(1 - LENGTH_JITTER, 1 + LENGTH_JITTER, len(self.frames))
            buckets = np.array_split(np.argsort(self.frames * jitter), self.per_epoch)
            self._epoch, self._order = epoch, [buckets[index] for index in generator.permutation(self.per_epoch)]
        return self._order[position]

    def __getitem__(self, step: int) -> Batch:
        chosen = self.trials(step)[self.rank :: self.processes].tolist()
        sessions, targets = [self.sessions[index] for index in chosen], [self.targets[index] for index in chosen]
        batch = Batch.of([self._signal(index) for index in chosen], sessions, targets)
        return replace(batch, speech=SpeechBatch.of([self.speech[index] for index in chosen])) if self.speech else batch

    def _signal(self, index: int) -> np.ndarray:
        if index in self._cache:
            return self._cache[index]
        signal = self.corpus[index].features
        if signal.nbytes <= self.cache_bytes:
            self._cache[index] = signal
            self.cache_bytes -= signal.nbytes
        return signal
