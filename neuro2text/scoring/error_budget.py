"""Where the word errors come from, which says what to improve next."""

from collections.abc import Sequence

import numpy as np

from neuro2text.decoding.confidence import kept_words
from neuro2text.decoding.result import Result
from neuro2text.decoding.settings import Weights
from neuro2text.decoding.utterances import Utterances
from neuro2text.decoding.vocabulary import END_ITEM
from neuro2text.errors import InputError
from neuro2text.text.error_rates import count_errors
from neuro2text.text.normalise import normalise

ROUNDING = 0.01


def error_budget(utterances: Utterances, results: Sequence[Result], search: Weights) -> dict[str, float]:
    """Points of WER by cause. `search` holds the search's own weights.

    `out_of_vocabulary`: reference words that the lexicon lacks. `search`: sentences whose reference, said the usual
    way, outscores all that the search found. `model`: the rest, where the scores themselves prefer a wrong sentence.
    """
    edits = dict.fromkeys(("out_of_vocabulary", "search", "model"), 0)
    total = 0
    for item, result in zip(utterances, results, strict=True):
        if result.frames is None:
            raise InputError(f"{utterances.source}: candidate lists have no search to account for")
        vocabulary = result.frames.vocabulary
        words = normalise(item.sentence or "", vocabulary.lm.rule).split()
        errors = int(count_errors([words], [result.text.split()]).edits[0]) if words else 0
        total += len(words)
        if not errors:
            continue
        is_known = np.array([word in vocabulary.usual_items for word in words])
        unknown = int((~is_known & ~kept_words(words, result.text.split())).sum())
        cause = "model"
        if is_known.all() and " ".join(words) not in result.ranked.texts:
            items = np.array([*(vocabulary.usual_items[word] for word in words), END_ITEM], np.int32)
            score = result.frames.align(items)[0] + search.ngram * vocabulary.item_scores(items).sum()
            is_better = score + search.words * len(words) > result.ranked.scores(search).max() + ROUNDING
            cause = "search" if is_better else "model"
        edits["out_of_vocabulary"] += unknown
        edits[cause] += errors - unknown
    return {cause: round(100 * count / max(total, 1), 3) for cause, count in edits.items()}
