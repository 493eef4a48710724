"""A back-off n-gram as a trie in flat arrays, which compiled code reads straight from disk."""

from typing import NamedTuple

import numpy as np
from numba import njit

from neuro2text.ngram.compiled import inlined

SPECIAL_WORDS = ("<unk>", "<s>", "</s>")
UNKNOWN, START, END = range(3)
UNLISTED = -1  # a word that is scored elsewhere: it gets the back-off weights alone, and empties the context
ROOT = 0  # the empty context; word w's unigram is entry w + 1


class Ngram(NamedTuple):
    """Entries are sorted by order, then context, then word. Scores are base-10 logarithms, as in ARPA files."""

    word: np.ndarray  # (entries,) int32, the n-gram's last word
    log_prob: np.ndarray  # (entries,) float32
    suffix: np.ndarray  # (entries,) int32, the longest shorter entry that ends the same way
    backoff: np.ndarray  # (contexts,) float32; every entry below the top order is a context
    first_child: np.ndarray  # (contexts + 1,) int32

    def order_bounds(self) -> list[int]:
        """Order n's entries are bounds[n]:bounds[n + 1]."""
        bounds = [ROOT, 1]
        while bounds[-1] < len(self.word):
            bounds.append(int(self.first_child[bounds[-1]]))
        return bounds

    def contexts(self) -> np.ndarray:
        """Each entry's context: itself without its last word."""
        children = np.diff(self.first_child, prepend=0)
        return np.repeat(np.arange(-1, len(self.backoff), dtype=np.int32).clip(ROOT), children)

    def frozen(self) -> "Ngram":
        """Read-only views, so that models in memory and on disk share one compiled version of each function."""
        views = [np.asarray(array).view() for array in self]
        for view in views:
            view.flags.writeable = False
        return Ngram(*views)


@inlined
def find(ngram: Ngram, context: int, word: int) -> tuple[float, int]:
    """The longest entry that predicts `word`, after the back-off weights that lead to it."""
    backoff = 0.0
    while context != ROOT:
        low, end = ngram.first_child[context], ngram.first_child[context + 1]
        high = end
        while low < high:
            middle = (low + high) >> 1
            if ngram.word[middle] < word:
                low = middle + 1
            else:
                high = middle
        if low < end and ngram.word[low] == word:
            return backoff, low
        backoff += ngram.backoff[context]
        context = ngram.suffix[context]
    return backoff, word + 1


@inlined
def context_after(ngram: Ngram, entry: int) -> int:
    """The shortest context that predicts as `entry` does, so that equal futures merge in a search."""
    while entry != ROOT and (
        entry >= len(ngram.backoff)
        or (ngram.first_child[entry] == ngram.first_child[entry + 1] and ngram.backoff[entry] == 0)
    ):
        entry = ngram.suffix[entry]
    return entry


@inlined
def advance(ngram: Ngram, context: int, word: int) -> tuple[float, int]:
    backoff, entry = find(ngram, context, word)
    return backoff + ngram.log_prob[entry], context_after(ngram, entry)


@njit(cache=True)
def start_context(ngram: Ngram) -> int:
    return context_after(ngram, START + 1)


@njit(cache=True, nogil=True)
def score_words(ngram: Ngram, words: np.ndarray) -> np.ndarray:
    """The score of each word in sentences that each close with END."""
    scores = np.empty(len(words))
    context = start = start_context(ngram)
    for index, word in enumerate(words):
        scores[index], context = advance(ngram, context, word)
        if word == END:
            context = start
    return scores


@njit(cache=True)
def link_suffixes(ngram: Ngram) -> None:
    """Fills `suffix`, which starts as zeros."""
    for context in range(1, len(ngram.backoff)):
        for entry in range(ngram.first_child[context], ngram.first_child[context + 1]):
            ngram.suffix[entry] = find(ngram, ngram.suffix[context], ngram.word[entry])[1]


@inlined
def backed_off_score(ngram: Ngram, context: int, entry: int) -> float:
    """What `entry`'s word scores when its context loses its first word."""
    backoff, shorter = find(ngram, ngram.suffix[context], ngram.word[entry])
    return backoff + ngram.log_prob[shorter]
