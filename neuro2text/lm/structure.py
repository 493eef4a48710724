"""What compiled code assumes of a language model. It checks no index, so arrays from disk are checked here."""

from collections.abc import Sequence
from itertools import pairwise
from typing import get_args

import numpy as np

from neuro2text.lm.pronunciations import Pronunciations
from neuro2text.ngram.model import SPECIAL_WORDS, START, UNKNOWN, Ngram
from neuro2text.text.normalise import Rule

PIECE = 1 << 16  # entries at a time, so that the temporary arrays stay in the cache
LARGEST_SCORE = 1e6


def check_structure(words: Sequence[str], ngram: Ngram, lexicon: Pronunciations, rule: str) -> None:
    """Raises `ValueError`, naming the part that does not fit."""
    lists = (words, lexicon.texts, lexicon.phone_names)
    _require(all(isinstance(names, list) and set(map(type, names)) == {str} for names in lists), "word lists")
    _require(tuple(words[: len(SPECIAL_WORDS)]) == SPECIAL_WORDS and rule in get_args(Rule), "word lists")
    _check_ngram(ngram, len(words))
    _check_lexicon(lexicon, len(words))


def _check_ngram(ngram: Ngram, words: int) -> None:
    entries, contexts, first_child = ngram.word.size, ngram.backoff.size, ngram.first_child
    shapes = [("i4", entries), ("f4", entries), ("i4", entries), ("f4", contexts), ("i4", contexts + 1)]
    _check_shapes(ngram, shapes)
    _require(first_child[:2].tolist() == [1, words + 1] and first_child[-1] == entries, "contexts")
    _require(all((piece[:-1] <= piece[1:]).all() for _, piece in _pieces(first_child)), "contexts")
    bounds = [0, 1]
    while bounds[-2] < bounds[-1] <= contexts:
        bounds.append(int(first_child[bounds[-1]]))
    _require(bounds[-2] == contexts, "contexts")
    for start, end in pairwise(bounds):
        _require(_within(ngram.suffix[start:end], 0, max(start - 1, 0)), "suffixes")
    _require(_within(ngram.word[1:], 0, words - 1), "words")
    for start, piece in _pieces(ngram.word):
        rises = piece[:-1] < piece[1:]
        low, high = np.searchsorted(first_child, np.array([start + 1, start + len(piece)], np.int32))
        rises[first_child[low:high] - (start + 1)] = True
        _require(rises.all(), "words")
    # Some tools give <s>, which is never predicted, a probability of zero.
    scores = (ngram.log_prob[: START + 1], ngram.log_prob[START + 2 :], ngram.backoff)
    _require(all(_within(each, -LARGEST_SCORE, LARGEST_SCORE) for each in scores), "scores")


def _check_lexicon(lexicon: Pronunciations, words: int) -> None:
    rows, first_phone = len(lexicon.texts), lexicon.first_phone
    arrays = (lexicon.lm_word, lexicon.is_variant, first_phone, lexicon.phones)
    _check_shapes(arrays, [("i4", rows), ("?", rows), ("i4", rows + 1), ("i2", first_phone[-1])])
    _require(first_phone[0] == 0 and (first_phone[:-1] < first_phone[1:]).all(), "pronunciations")
    _require(_within(lexicon.phones, 0, len(lexicon.phone_names) - 1), "pronunciations")
    listed = lexicon.lm_word[: np.count_nonzero(lexicon.lm_word != UNKNOWN)]
    _require(_within(listed, len(SPECIAL_WORDS), words - 1) and (listed[:-1] <= listed[1:]).all(), "pronunciations")


def _check_shapes(arrays: Sequence[np.ndarray], shapes: Sequence[tuple[str, int]]) -> None:
    pairs = zip(arrays, shapes, strict=True)
    _require(all(array.dtype == dtype and array.shape == (size,) for array, (dtype, size) in pairs), "arrays' shapes")


def _pieces(array: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each overlaps the next by one entry."""
    return [(start, array[start : start + PIECE + 1]) for start in range(0, len(array), PIECE)]


def _within(values: np.ndarray, least: float, most: float) -> bool:
    return all(least <= piece.min() and piece.max() <= most for _, piece in _pieces(values))


def _require(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} are inconsistent; build or copy it again")
