"""Phonemes as network input. Heard words and lexicon words get the same features, so they match from the start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuro2text.text.tokens import PHONES, SIL

PLACES = 8  # phones further than this from a word's edge share one feature
_EDGE, _CLOSE = len(PHONES), len(PHONES) + 1  # SIL, and the mark after the last word
_INDEX = {phone: index for index, phone in enumerate((*PHONES, SIL))}
_SYMBOLS = len(PHONES) + 2
FEATURES = _SYMBOLS * (1 + 2 * PLACES + _SYMBOLS)
FEATURES_A_PHONE = 4


def _features(symbols: Sequence[int]) -> list[tuple[int, int, int, int]]:
    """For each symbol of one word: itself, with its place from either end, and with the symbol before it."""
    return [
        (
            symbol,
            symbol + _SYMBOLS * (1 + min(place, PLACES - 1)),
            symbol + _SYMBOLS * (1 + PLACES + min(len(symbols) - 1 - place, PLACES - 1)),
            symbol + _SYMBOLS * (1 + 2 * PLACES + (symbols[place - 1] if place else _EDGE)),
        )
        for place, symbol in enumerate(symbols)
    ]


def word_features(phones: Sequence[str]) -> list[int]:
    """A lexicon word's features. No phones stands for the end of the sentence."""
    return [each for row in _features([_INDEX[phone] for phone in phones] or [_CLOSE]) for each in row]


def heard_words(phonemes: Sequence[str]) -> list[list[int]]:
    words: list[list[int]] = [[]]
    for phoneme in phonemes:
        if phoneme == SIL:
            words.append([])
        else:
            words[-1].append(_INDEX[phoneme])
    return [word for word in words if word]


@dataclass(frozen=True)
class Heard:
    """A batch of recognised phoneme strings. SIL takes no slot: it is in the places and the word numbers."""

    features: Tensor  # (sentences, phones, FEATURES_A_PHONE)
    word_numbers: Tensor  # (sentences, phones); -1 for padding

    @classmethod
    def of(cls, strings: Sequence[Sequence[str]], device: torch.device) -> "Heard":
        rows = [
            [(*row, number) for number, word in enumerate([*heard_words(string), [_CLOSE]]) for row in _features(word)]
            for string in strings
        ]
        table = np.full((len(rows), max(map(len, rows)), FEATURES_A_PHONE + 1), -1)
        for padded, row in zip(table, rows, strict=True):
            padded[: len(row)] = row
        values = torch.from_numpy(table).to(device)
        return cls(values[..., :-1].clamp(min=0), values[..., -1])
