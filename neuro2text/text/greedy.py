"""The best path through CTC output."""

from collections.abc import Sequence

import numpy as np

from neuro2text.text.tokens import BLANK


def greedy_tokens(log_probs: np.ndarray, tokens: Sequence[str]) -> list[str]:
    """Merges repeats first and drops blanks second, so that a blank keeps two equal tokens apart."""
    best = log_probs.argmax(axis=1)  # (frames,)
    return [tokens[index] for index in best[np.diff(best, prepend=-1) != 0] if tokens[index] != BLANK]
