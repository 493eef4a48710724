"""Forced alignment: where each word of a given sentence lies in the frames, and how well it fits there."""

from typing import Any

import numpy as np
from numba import njit

from neuro2text.decoding.beam import LOWEST_LOG_PROB, MISSING_BOUNDARY
from neuro2text.decoding.vocabulary import Spellings

BAND = 2048  # states kept round the best one, about 200 words, so that a long trial's cost is not quadratic


@njit(cache=True, nogil=True)
def align(
    log_probs: np.ndarray, spellings: Spellings, items: np.ndarray, penalties: np.ndarray, token_bonus: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The best path's score as the search counts it, each item's (first, last + 1) frame, and each item's fit.

    A fit is how far the item's frames score below their best tokens. Spans cover the phones, without SIL.
    `penalties` is (tokens,), taken off every frame.
    """
    # States alternate between a blank and a token. Those between words also take SIL.
    labels, owners, pauses = [spellings.blank], [0], [True]
    for word, item in enumerate(items):
        for place in range(spellings.first_token[item], spellings.first_token[item + 1]):
            labels.extend([int(np.int64(spellings.tokens[place])), spellings.blank])
            owners.extend([word, word])
            pauses.extend([False, spellings.tokens[place] == spellings.boundary])
    scores = np.full(len(labels) + 2, -np.inf)  # two unreachable states come first
    scores[2] = 0
    width = min(len(labels), BAND)
    moves, lows = np.zeros((len(log_probs), width), np.int8), np.zeros(len(log_probs), np.int64)
    low = 0
    for frame, row in enumerate(log_probs):
        if low + width < len(labels):
            low = min(low + max(int(scores[low + 2 : low + 2 + width].argmax()) - width // 2, 0), len(labels) - width)
            scores[low : low + 2] = -np.inf
        lows[frame] = low
        for state in range(min(low + width - 1, 2 * frame + 1), low - 1, -1):
            best, move = scores[state + 2], 0
            if scores[state + 1] > best:
                best, move = scores[state + 1], 1
            if state > 1 and labels[state] != labels[state - 2] and scores[state] > best:
                best, move = scores[state], 2
            scores[state + 2] = best + _score(row, labels[state], pauses[state], spellings, penalties)
            moves[frame, state - low] = move

    endings = scores[-4:].copy() if len(items) and spellings.boundary >= 0 else scores[-2:].copy()
    endings[:-2] += MISSING_BOUNDARY
    state, total = len(labels) - len(endings) + int(endings.argmax()), endings.max() + token_bonus * (len(labels) // 2)
    spans, fits = np.zeros((len(items), 2), np.int64), np.zeros(len(items))
    no_penalties = np.zeros_like(penalties)
    if total == -np.inf:  # more tokens than frames
        spans[:, 1], fits[:] = len(log_probs), LOWEST_LOG_PROB
    elif len(items):
        for frame in range(len(log_probs) - 1, -1, -1):
            row, word, label = log_probs[frame], owners[state], labels[state]
            fits[word] += _score(row, label, pauses[state], spellings, no_penalties) - max(row.max(), LOWEST_LOG_PROB)
            if label != spellings.blank and label != spellings.boundary:
                spans[word, 0], spans[word, 1] = frame, max(spans[word, 1], frame + 1)
            state -= moves[frame, state - lows[frame]]
    return total, spans, fits


@njit(cache=True, inline="always")
def _score(row: Any, label: int, is_pause: bool, spellings: Spellings, penalties: np.ndarray) -> Any:
    other = spellings.boundary if is_pause and spellings.boundary >= 0 else label
    return max(max(row[label], LOWEST_LOG_PROB) - penalties[label], max(row[other], LOWEST_LOG_PROB) - penalties[other])
