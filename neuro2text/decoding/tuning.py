"""`tune`: every setting for one kind of input, from a development set with reference sentences."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neuro2text.decoding.confidence import calibrate, kept_words
from neuro2text.decoding.confusions import Confusions, learn_confusions
from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.result import Result
from neuro2text.decoding.search_tuning import SearchTuner
from neuro2text.decoding.second_pass import reranked
from neuro2text.decoding.settings import Calibration, Rescoring, Settings
from neuro2text.decoding.transcribe import decode_all, search_input, suited
from neuro2text.decoding.utterances import Utterances, folds
from neuro2text.decoding.weighing import CHECK_FOLDS, Weighing
from neuro2text.errors import InputError
from neuro2text.text.error_rates import count_errors
from neuro2text.text.normalise import normalise

if TYPE_CHECKING:
    from neuro2text.rescoring.rescorer import Rescorer

MOST_TRIALS = 2_000  # a larger development set is sampled
logger = logging.getLogger(__name__)
Words = Sequence[Sequence[str]]


def tune(
    utterances: Utterances,
    lm: str | Path | None,
    rescorer: "str | Rescorer | None" = None,
    start: Settings | None = None,
) -> Settings:
    """`start` gives what is not tuned, such as hotwords and the rescorer's options, and the search's first guess."""
    utterances = utterances.labelled()
    if len(utterances) > MOST_TRIALS:
        utterances = utterances.take(np.sort(np.random.default_rng(0).permutation(len(utterances))[:MOST_TRIALS]))
    start = start or Settings()
    options = start.rescoring.model_copy(update={"name": None, "weights": None, "calibration": None})
    untuned = {"tuned_on": utterances.kind, "merging": None, "calibration": None, "rescoring": options}
    full = suited(Decoder.load(lm, start.model_copy(update=untuned), rescorer), utterances)
    decoder = Decoder(full.lm, full.settings)
    references = [normalise(item.sentence or "", full.lm.rule if full.lm else "english").split() for item in utterances]
    if not any(references):
        raise InputError(f"{utterances.source}: there are no words in its reference sentences")
    groups = folds([item.sentence for item in utterances], CHECK_FOLDS)

    if any(item.recognised for item in utterances):
        decoder = decoder.with_settings(confusions=_confusions(utterances, decoder).counts)
    if utterances.kind == "candidates":
        decoder = _tune_merging(utterances, decoder, references, groups)
    else:
        trials, tokens = _held_out_frames(utterances, decoder, groups)
        names = [f"{utterances.source}, id {item.id}" for item in utterances]
        decoder = SearchTuner(trials, tokens, references, names).tune(decoder)

    def decode(decoder: Decoder) -> list[Result]:
        if utterances.kind == "candidates":
            return decode_all(utterances, decoder)
        return decoder.decode_batch(trials, tokens, with_candidates=True, kind=utterances.kind)

    results = decode(decoder)
    logger.info("development WER: %.2f%% on %d trials", _error_rate(results, references), len(results))
    decoder = decoder.with_settings(calibration=_calibration(results, references))
    if full.rescorer is None:
        return decoder.settings
    name = rescorer if isinstance(rescorer, str) else full.rescorer.model.name_or_path
    rescored = decode(Decoder(decoder.lm, decoder.settings, full.rescorer))
    options = _tune_rescoring(options.model_copy(update={"name": name}), results, rescored, references, groups)
    return decoder.with_settings(rescoring=options).settings


def _confusions(utterances: Utterances, decoder: Decoder) -> Confusions:
    return learn_confusions(utterances, decoder.lm.pronouncer if decoder.lm else None, decoder.confusions.tokens)


def _held_out_frames(
    utterances: Utterances, decoder: Decoder, groups: np.ndarray
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Recognised phonemes are scored with confusions from other sentences, as new ones will be."""
    trials, tokens = search_input(utterances, decoder)
    for group in np.unique(groups) if utterances.kind == "phonemes" and groups.min() < groups.max() else ():
        confusions = _confusions(utterances.take(np.flatnonzero(groups != group)), decoder)
        for index in np.flatnonzero(groups == group).tolist():
            trials[index] = confusions.frames(utterances.items[index].recognised[0])
    return trials, tokens


def _tune_merging(utterances: Utterances, decoder: Decoder, references: Words, groups: np.ndarray) -> Decoder:
    results = decode_all(utterances, decoder)
    weighing, start = Weighing([result.ranked for result in results], references), results[0].weights
    helps = weighing.held_out_errors(start, groups).sum() < weighing.chosen_errors(start).sum()
    return decoder.with_settings(merging=weighing.fit(start) if helps else start)


def _tune_rescoring(
    options: Rescoring, plain: Sequence[Result], rescored: Sequence[Result], references: Words, groups: np.ndarray
) -> Rescoring:
    """The rescorer gets a weight only if it lowers the errors on sentences that the weights were not fitted to."""
    weighing, start = Weighing([result.ranked for result in rescored], references), rescored[0].weights
    without = count_errors(references, [result.first_pass_text.split() for result in rescored])
    held_out = 100 * weighing.held_out_errors(start, groups).sum() / max(without.lengths.sum(), 1)
    logger.info("cross-validated WER with %s: %.2f%%, and %.2f%% without", options.name, held_out, without.rate)
    weights = weighing.fit(start)
    if held_out >= without.rate or not weights.rescorer:
        logger.info("the rescorer does not help here, and gets no weight")
        return options.model_copy(update={"weights": plain[0].weights})
    results = [reranked(result, result.ranked, weights, result.calibration) for result in rescored]
    return options.model_copy(update={"weights": weights, "calibration": _calibration(results, references)})


def _calibration(results: Sequence[Result], references: Words) -> Calibration:
    right = [kept_words(result.text.split(), words) for result, words in zip(results, references, strict=True)]
    return calibrate(
        np.concatenate([result.evidence for result in results]), np.concatenate(right), results[0].calibration
    )


def _error_rate(results: Sequence[Result], references: Words) -> float:
    return count_errors(references, [result.text.split() for result in results]).rate
