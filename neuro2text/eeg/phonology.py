"""Phonological categories: whether a prompt has a sound of some kind."""

from collections.abc import Sequence

import numpy as np

from neuro2text.text.tokens import PHONES

CATEGORIES = {
    "consonant": {phone for phone in PHONES if phone[0] not in "AEIOU"},
    "nasal": {"M", "N", "NG"},
    "bilabial": {"B", "M", "P"},
    "plosive": {"B", "D", "G", "K", "P", "T"},
    "fricative": {"DH", "F", "HH", "S", "SH", "TH", "V", "Z", "ZH"},
    "voiceless": {"CH", "F", "HH", "K", "P", "S", "SH", "T", "TH"},
    "/iy/": {"IY"},
    "/uw/": {"UW"},
}


def category_labels(phonemes: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """Each trial's 0 or 1, for the categories that divide the prompts in a new way, with two or more on each side."""
    found: dict[str, np.ndarray] = {}
    for name, phones in CATEGORIES.items():
        has = np.array([not phones.isdisjoint(prompt) for prompt in phonemes], dtype=int)
        sides = np.bincount(list(dict(zip(map(tuple, phonemes), has, strict=True)).values()), minlength=2)
        if sides.min() >= 2 and all(np.ptp(has ^ other) for other in found.values()):
            found[name] = has
    return found
