"""Shrinking a model to a size budget, by dropping the n-grams that say least beyond their back-off."""

import numpy as np
from numba import njit

from neuro2text.errors import InputError
from neuro2text.ngram.model import END, ROOT, START, Ngram, backed_off_score, link_suffixes

ENTRY_BYTES, CONTEXT_BYTES = 12, 8


def prune(ngram: Ngram, most_bytes: int) -> Ngram:
    """Keeps every word, and renormalises the back-off weights."""
    if sum(array.nbytes for array in ngram) <= most_bytes:
        return ngram
    worth = _worth(ngram)
    ranked = np.argsort(-worth, kind="stable")  # stable, so that a context comes before a child of equal worth
    spent = np.cumsum(ENTRY_BYTES + CONTEXT_BYTES * (ranked < len(ngram.backoff))) + 4
    kept = np.sort(ranked[spent <= most_bytes])
    if len(kept) < ngram.first_child[1]:
        raise InputError(f"the size limit is too small: the {ngram.first_child[1] - 1} words alone need more")
    first_child = np.searchsorted(kept, ngram.first_child[kept[kept < len(ngram.backoff)]])
    pruned = Ngram(
        word=ngram.word[kept],
        log_prob=ngram.log_prob[kept],
        suffix=np.zeros(len(kept), np.int32),
        backoff=np.zeros(len(first_child), np.float32),
        first_child=np.append(first_child, len(kept)).astype(np.int32),
    )
    contexts = pruned.order_bounds()[-2]  # the top orders may now be empty
    pruned = pruned._replace(backoff=pruned.backoff[:contexts], first_child=pruned.first_child[: contexts + 1])
    link_suffixes(pruned)
    _renormalise(pruned)
    return pruned.frozen()


@njit(cache=True)
def _worth(ngram: Ngram) -> np.ndarray:
    """Each n-gram's probability times the log ratio that it adds. A context is worth as much as its best child."""
    worth = np.full(len(ngram.word), np.inf, np.float32)
    joint = ngram.log_prob[: len(ngram.backoff)].copy()
    if len(joint) > START + 1:
        joint[START + 1] = ngram.log_prob[END + 1]
    for context in range(ROOT + 1, len(ngram.backoff)):
        for entry in range(ngram.first_child[context], ngram.first_child[context + 1]):
            gain = ngram.log_prob[entry] - ngram.backoff[context] - backed_off_score(ngram, context, entry)
            worth[entry] = 10.0 ** (joint[context] + ngram.log_prob[entry]) * abs(gain)
            if entry < len(joint):
                joint[entry] += joint[context]
    for context in range(len(ngram.backoff) - 1, ROOT, -1):
        for entry in range(ngram.first_child[context], ngram.first_child[context + 1]):
            worth[context] = max(worth[context], worth[entry])
    return worth


@njit(cache=True)
def _renormalise(ngram: Ngram) -> None:
    for context in range(ROOT + 1, len(ngram.backoff)):
        left = left_below = 1.0
        for entry in range(ngram.first_child[context], ngram.first_child[context + 1]):
            left -= 10.0 ** ngram.log_prob[entry]
            left_below -= 10.0 ** backed_off_score(ngram, context, entry)
        ngram.backoff[context] = np.log10(max(left, 1e-7) / max(left_below, 1e-7))
