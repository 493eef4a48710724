"""Text to word ids on disk, without the sentences that must stay unseen."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import IO

import numpy as np
from numba import njit

from neuro2text.io.progress import progress
from neuro2text.ngram.estimate import CHUNK
from neuro2text.ngram.model import END, SPECIAL_WORDS, START, UNKNOWN

SHORTEST_QUOTED = 6  # a sentence with this many words is left out even from inside a longer one


def number_words(
    blocks: Iterable[str], excluded: str, file: IO[bytes], vocabulary: set[str] | None, most_words: int
) -> tuple[list[str], np.ndarray]:
    """The vocabulary, and the text as ids mapped from `file`. Words outside the vocabulary become UNKNOWN."""
    ids: dict[str, int] = defaultdict(
        count(len(SPECIAL_WORDS)).__next__, {word: i for i, word in enumerate(SPECIAL_WORDS)}
    )
    banned, frequency, left_out = _to_ids(excluded, ids), np.zeros(0, np.int64), 0
    with progress(None, "reading text", unit=" words", unit_scale=True) as bar:
        for block in blocks:
            text, dropped = _without(_to_ids(block, ids), banned)
            frequency = np.pad(frequency, (0, len(ids) - len(frequency))) + np.bincount(text, minlength=len(ids))
            left_out += dropped
            file.write(text.data)
            bar.update(len(text))
    if len(banned) > 2:
        logging.getLogger(__name__).info("left out %d sentences of the text", left_out)
    if not frequency.any():
        return [], np.zeros(0, np.int32)
    if vocabulary is None:
        seen = [word for word, index in ids.items() if frequency[index] and word not in SPECIAL_WORDS]
        vocabulary = set(sorted(seen, key=lambda word: -frequency[ids[word]])[:most_words])
    words = [*SPECIAL_WORDS, *sorted(vocabulary)]
    final = {word: index for index, word in enumerate(words)}
    renumbered = np.array([final.get(word, UNKNOWN) for word in ids], np.int32)
    file.flush()
    text = np.asarray(np.memmap(file, np.int32, "r+"))
    for start in range(0, len(text), CHUNK):
        text[start : start + CHUNK] = renumbered[text[start : start + CHUNK]]
    return words, text


def _to_ids(lines: str, ids: dict[str, int]) -> np.ndarray:
    words = ("<s> " + lines.replace("\n", " </s> <s> ") + " </s>").split()
    return np.fromiter(map(ids.__getitem__, words), np.int32, len(words))


@njit(cache=True)
def _without(text: np.ndarray, banned: np.ndarray) -> tuple[np.ndarray, int]:
    """Drops empty sentences, and those that hold a banned one. Word sequences are compared by hash."""
    is_whole = {0: False}  # every prefix of a banned sequence
    start = 0
    for end in np.flatnonzero(banned == END):
        key, margin = 0, int(end - start > SHORTEST_QUOTED)
        for word in banned[start + margin : end + 1 - margin]:
            key = _extend(key, word)
            is_whole.setdefault(key, False)
        is_whole[key], start = True, int(end) + 1
    kept, length, dropped, start = np.empty_like(text), 0, 0, 0
    for end in np.flatnonzero(text == END):
        is_banned = False
        for first in range(start, end if len(banned) > 2 else start):
            key = 0
            for place in range(first, end + 1):
                key = _extend(key, text[place])
                if key not in is_whole:
                    break
                is_banned |= is_whole[key]
        if text[end - 1] != START:
            dropped += is_banned
            for place in range(start, start if is_banned else end + 1):
                kept[length] = text[place]
                length += 1
        start = int(end) + 1
    return kept[:length], dropped


@njit(cache=True)
def _extend(key: int, word: int) -> int:
    return (key + word + 1) * 6364136223846793005
