"""Interpolated modified Kneser-Ney estimation, with the same conventions as KenLM's lmplz."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import IO

import numpy as np
from numba import njit

from neuro2text.errors import InputError
from neuro2text.io.progress import progress
from neuro2text.ngram.model import END, ROOT, START, Ngram, link_suffixes

CHUNK = 2_000_000  # words sorted at a time; everything larger lives in temporary files
FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # for text too small or too regular to estimate them from


def estimate(text: np.ndarray, vocabulary_size: int, order: int, scratch: str | None = None) -> Ngram:
    """`text` is int32 word ids, each sentence between START and END. Temporary files go in `scratch`."""
    word, counts, children = _count(text, vocabulary_size, order, scratch)
    if len(word) >= 2**31:
        raise InputError("the text has over two billion n-grams; use less text or a lower order")
    children[0] = 1
    ngram = Ngram(
        word=word,
        log_prob=counts.view(np.float32),  # each probability overwrites its own count
        suffix=_zeros(len(word), np.int32, scratch),
        backoff=_zeros(len(children) - 1, np.float32, scratch),
        first_child=np.cumsum(children, out=children),
    )
    link_suffixes(ngram)
    bounds = ngram.order_bounds()
    _adjust_counts(ngram, counts, bounds[-2])
    for context_start, start, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        _interpolate(ngram, counts, context_start, start, _discounts(counts[start:end]))
    ngram.log_prob[[ROOT, START + 1]] = 1
    np.log10(ngram.log_prob, out=ngram.log_prob)
    return ngram.frozen()


def _zeros(length: int, dtype: type, scratch: str | None) -> np.ndarray:
    with tempfile.TemporaryFile(dir=scratch) as file:
        for start in range(0, length, CHUNK):  # really written, so that a full disk is an error and not a crash
            file.write(np.zeros(min(CHUNK, length - start), dtype).data)
        return _mapped(file, dtype)


def _mapped(file: IO[bytes], dtype: type) -> np.ndarray:
    file.flush()
    return np.asarray(np.memmap(file, dtype, "r+"))


def _chunks(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    return ((start, array[start : start + CHUNK]) for start in range(0, len(array), CHUNK))


def _count(text: np.ndarray, vocabulary_size: int, order: int, scratch: str | None) -> list[np.ndarray]:
    """Each entry's word and count, and after one spare place each context's number of children."""
    frequency = np.zeros(vocabulary_size, np.int64)
    for _, chunk in _chunks(text):
        frequency += np.bincount(chunk, minlength=vocabulary_size)
    with ExitStack() as stack:
        files = [[stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in range(order)] for _ in range(3)]
        words, counts, children = files
        words[0].write(np.arange(-1, vocabulary_size, dtype=np.int32).data)
        counts[0].write(np.append(0, frequency).astype(np.int32).data)
        bigrams = np.zeros(vocabulary_size, np.int64)  # after each word
        for ends in progress(_groups(text, frequency) if order > 1 else (), "counting n-grams", unit=" groups"):
            contexts, context_count = text[ends].astype(np.int64), vocabulary_size
            for level in range(1, order):
                continues = text[ends] != END
                ends = ends[continues] + 1
                keys = contexts[continues] << 32 | text[ends]
                keys, contexts, found = np.unique(keys, return_inverse=True, return_counts=True)
                words[level].write(keys.astype(np.int32).data)
                counts[level].write(found.astype(np.int32).data)
                following, context_count = np.bincount(keys >> 32, minlength=context_count), len(keys)
                if level == 1:
                    bigrams += following
                else:
                    children[level].write(following.astype(np.int32).data)
        children[0].write(
            np.concatenate([[0, vocabulary_size], bigrams[: len(bigrams) * (order > 1)]]).astype(np.int32).data
        )
        for first, *rest in files:
            for file in rest:
                file.seek(0)
                shutil.copyfileobj(file, first)
        return [_mapped(levels[0], np.int32) for levels in files]


def _groups(text: np.ndarray, frequency: np.ndarray) -> Iterator[np.ndarray]:
    """Where n-grams start, in groups of about CHUNK, by rising first two words. No n-gram is in two groups."""
    cuts = [0, *np.flatnonzero(np.diff(np.cumsum(frequency) // CHUNK)) + 1, len(frequency)]
    for low, high in pairwise(cuts):
        starts = np.concatenate(
            [at + np.flatnonzero((part >= low) & (part < high) & (part != END)) for at, part in _chunks(text)]
        )
        if len(starts) <= CHUNK:
            yield starts
            continue
        pairs = np.concatenate([text[part].astype(np.int64) << 32 | text[part + 1] for _, part in _chunks(starts)])
        sample = np.sort(pairs[:: max(CHUNK // 1000, 1)])
        for first, end in pairwise([0, *np.unique(sample[:: min(CHUNK, 1000)][1:]), 2**63 - 1]):
            yield starts[(pairs >= first) & (pairs < end)]


@njit(cache=True)
def _adjust_counts(ngram: Ngram, counts: np.ndarray, top_order_start: int) -> None:
    """Below the top order, an n-gram counts the distinct words before it. Those that open a sentence have none."""
    for entry in range(1, len(counts)):
        if ngram.suffix[entry] != ROOT:
            counts[ngram.suffix[entry]] = min(counts[ngram.suffix[entry]], 0) - 1
    for entry in range(top_order_start):
        counts[entry] = abs(counts[entry])
    counts[START + 1] = 0


def _discounts(counts: np.ndarray) -> np.ndarray:
    """What is taken from counts of 0, 1, 2, and 3 or more."""
    seen = np.sum([np.bincount(chunk.clip(max=5), minlength=6) for _, chunk in _chunks(counts)], axis=0)
    if seen[1:4].all():
        ratio = seen[1] / (seen[1] + 2 * seen[2])
        discounts = np.array([0, *(k - (k + 1) * ratio * seen[k + 1] / seen[k] for k in (1, 2, 3))])
        if (discounts[1:] > 0).all():
            return discounts
    return np.array(FALLBACK_DISCOUNTS)


@njit(cache=True)
def _interpolate(ngram: Ngram, counts: np.ndarray, first_context: int, end_context: int, discounts: np.ndarray) -> None:
    """Writes one order's plain probabilities, and its contexts' back-off weights."""
    for context in range(first_context, end_context):
        first, end = ngram.first_child[context], ngram.first_child[context + 1]
        total = taken = 0.0
        for entry in range(first, end):
            total += counts[entry]
            taken += discounts[min(counts[entry], 3)]
        for entry in range(first, end):
            shorter = 1 / (end - first - 1) if context == ROOT else ngram.log_prob[ngram.suffix[entry]]
            ngram.log_prob[entry] = (counts[entry] - discounts[min(counts[entry], 3)] + taken * shorter) / total
        if total and context != ROOT:
            ngram.backoff[context] = np.log10(taken / total)
