from itertools import pairwise

import numpy as np
import pytest

RATE = 16000


@pytest.fixture(scope="session")
def chant():
    """Eight made-up syllables, each a swelling pair of tones of its own, and their times."""
    lengths = [0.2, 0.24, 0.17, 0.22, 0.19, 0.25, 0.18, 0.21]
    tones = [(220, 2500), (450, 800), (800, 4500), (1400, 220), (2500, 450), (4500, 1400), (220, 800), (1400, 2500)]
    pieces = [np.zeros(RATE // 10)]
    for seconds, pair in zip(lengths, tones, strict=True):
        time = np.arange(round(seconds * RATE)) / RATE
        pieces.append(np.sin(np.pi * time / seconds) * sum(np.sin(2 * np.pi * hz * time) for hz in pair) / 4)
    edges = 0.1 + np.cumsum([0, *lengths])
    return np.concatenate([*pieces, np.zeros(RATE // 4)]), list(pairwise(edges))
