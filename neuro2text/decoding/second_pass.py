"""Choosing again among each utterance's best candidates, with a neural language model's scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from neuro2text.decoding.candidates import Candidates
from neuro2text.decoding.result import Result
from neuro2text.decoding.settings import Calibration, Rescoring, Weights

if TYPE_CHECKING:
    from neuro2text.rescoring.prefix_cache import PrefixCache
    from neuro2text.rescoring.rescorer import Rescorer

HOPELESS = 14.0  # candidates this far below the best, for each unit of n-gram weight, are not worth rescoring
ANTICIPATED_TOKENS = 24  # at a time: few enough to fit between two encoder steps
RANKED_LIST_WEIGHT = 0.05  # where the first pass has no n-gram to share its weight with


def rescored_weights(weights: Weights) -> Weights:
    """Untuned: the rescorer takes over half of the n-gram's weight."""
    return weights.model_copy(update={"ngram": weights.ngram / 2, "rescorer": weights.ngram / 2 or RANKED_LIST_WEIGHT})


def rescore(
    results: Sequence[Result],
    rescorer: "Rescorer | PrefixCache",
    options: Rescoring,
    weights: Weights,
    calibration: Calibration,
    context: str = "",
) -> list[Result]:
    """Context is `context`, then the first pass's text for earlier results, so that all are scored in one batch."""
    lists = [_promising(result, options.candidates) for result in results]
    history = [*filter(None, context.split("\n")), *(result.first_pass_text for result in results)]
    reach = options.context or len(history) - len(results)
    open_places = [place for place, found in enumerate(lists) if len(found.texts) > 1]
    ends = [len(history) - len(results) + place for place in open_places]
    contexts = ["\n".join(history[max(end - reach, 0) : end]) for end in ends] if reach else None
    for place, scores in zip(
        open_places, rescorer.score([lists[place].texts for place in open_places], contexts), strict=True
    ):
        lists[place] = replace(lists[place], evidence=lists[place].evidence | {"rescorer": scores})
    return [reranked(result, found, weights, calibration) for result, found in zip(results, lists, strict=True)]


def anticipate(result: Result, cache: "PrefixCache", options: Rescoring, context: str) -> None:
    """Does part of what `rescore` would do, if the sentence were to end as in `result`."""
    earlier = [*filter(None, context.split("\n"))][-options.context :]
    cache.prepare(_promising(result, options.candidates).texts, "\n".join(earlier), ANTICIPATED_TOKENS)


def reranked(result: Result, found: Candidates, weights: Weights, calibration: Calibration) -> Result:
    ranked = found.ranked(weights)
    return Result(ranked.texts[0], result.first_pass_text, lambda: ranked, weights, calibration, result.frames)


def _promising(result: Result, count: int) -> Candidates:
    scores = result.ranked.scores(result.weights)
    if result.frames is not None:
        count = min(count, int((scores >= scores[0] - HOPELESS * max(result.weights.ngram, 0.5)).sum()))
    return result.ranked.ranked(result.weights, count)
