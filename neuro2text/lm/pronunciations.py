"""A lexicon in flat arrays, for storage and for the search."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from neuro2text.text.lexicon import Lexicon, Pronunciation


@dataclass(frozen=True)
class Pronunciations:
    """One row for each way to say each word."""

    texts: list[str]  # (rows,)
    phone_names: list[str]
    lm_word: np.ndarray  # (rows,) int32; UNKNOWN for a word that the n-gram lacks
    is_variant: np.ndarray  # (rows,) bool; not the word's usual pronunciation
    first_phone: np.ndarray  # (rows + 1,) int32
    phones: np.ndarray  # int16 indices into phone_names

    @staticmethod
    def of(words: Iterable[tuple[str, int, list[Pronunciation]]]) -> "Pronunciations":
        """From each word's text, n-gram id and pronunciations."""
        rows = [(text, word, rank > 0, sound) for text, word, sounds in words for rank, sound in enumerate(sounds)]
        phones = list(chain.from_iterable(row[3] for row in rows))
        numbers = {name: index for index, name in enumerate(sorted(set(phones)))}
        return Pronunciations(
            texts=[row[0] for row in rows],
            phone_names=list(numbers),
            lm_word=np.array([row[1] for row in rows], np.int32),
            is_variant=np.array([row[2] for row in rows], bool),
            first_phone=np.cumsum([0, *(len(row[3]) for row in rows)], dtype=np.int32),
            phones=np.fromiter(map(numbers.__getitem__, phones), np.int16),
        )

    def lexicon(self) -> Lexicon:
        lexicon: Lexicon = {}
        phones, bounds = [self.phone_names[phone] for phone in self.phones.tolist()], self.first_phone.tolist()
        for text, start, end in zip(self.texts, bounds, bounds[1:], strict=False):
            lexicon.setdefault(text, []).append(tuple(phones[start:end]))
        return lexicon
