"""Searches for one token set. Each thread or stream borrows its own, with the graph that it has built so far."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from neuro2text.decoding.candidates import Candidates
from neuro2text.decoding.search import Search
from neuro2text.decoding.settings import MOST_FRAMES, Settings
from neuro2text.decoding.vocabulary import Vocabulary
from neuro2text.errors import InputError
from neuro2text.io.threads import THREADS
from neuro2text.lm.store import LanguageModel

REPEATING_BYTES = 512 << 20  # for all threads together


class Searcher:
    def __init__(self, lm: LanguageModel, tokens: Sequence[str], settings: Settings) -> None:
        self.vocabulary = Vocabulary(lm, tokens, settings)
        self._idle: list[Search] = []
        self._cache_bytes = 0

    def borrow(self) -> Search:
        try:
            return self._idle.pop()
        except IndexError:
            return Search(self.vocabulary)

    def give_back(self, search: Search) -> None:
        self._idle.append(search)

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """For searching the same trials again and again, which is twice as fast if their graphs are kept."""
        self._cache_bytes = REPEATING_BYTES // THREADS
        try:
            yield
        finally:
            self._cache_bytes = 0
            self._idle.clear()

    def checked(self, log_probs: np.ndarray) -> np.ndarray:
        """A float32 copy, which the caller's later changes cannot reach."""
        if hasattr(log_probs, "detach"):  # a torch tensor
            log_probs = log_probs.detach().float().cpu().numpy()
        log_probs, tokens = np.array(log_probs, np.float32, order="C"), len(self.vocabulary.tokens)
        if log_probs.ndim != 2 or log_probs.shape[1] != tokens:
            raise InputError(f"the log probabilities have shape {log_probs.shape}, not (frames, {tokens} tokens)")
        if len(log_probs) > MOST_FRAMES:
            raise InputError(f"it has {len(log_probs):,} frames; the limit is {MOST_FRAMES:,}")
        if len(log_probs) and log_probs[0, 0] >= 0 and log_probs.min() >= 0 and abs(log_probs[0].sum() - 1) < 0.01:
            raise InputError("these are probabilities; take their logarithm")
        return log_probs

    def best_text(self, log_probs: np.ndarray, settings: Settings) -> str:
        with self._finished(log_probs, settings, keeps_forks=False) as search:
            return self.vocabulary.text(search.best())

    def n_best(self, log_probs: np.ndarray, settings: Settings, count: int) -> Candidates:
        with self._finished(log_probs, settings, keeps_forks=True) as search:
            return search.n_best(settings, count)

    @contextmanager
    def _finished(self, log_probs: np.ndarray, settings: Settings, keeps_forks: bool) -> Iterator[Search]:
        search = self.borrow()
        try:
            search.start(settings, keeps_forks, self._cache_bytes)
            search.push(log_probs, is_last=True)
            yield search
        finally:
            self.give_back(search)
