"""Any kind of input to results, and results to output rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.merging import Merger, default_weights, is_ranked
from neuro2text.decoding.result import Result
from neuro2text.decoding.settings import Weights
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.errors import InputError, naming
from neuro2text.io.progress import progress

# Without tuning, a phoneme table is searched with these; its frames are likelihoods, which need no correction for CTC.
PHONEME_DEFAULTS = {
    "lm_weight": 1.0,
    "word_bonus": -1.2,
    "token_bonus": 0,
    "blank_penalty": 0,
    "boundary_penalty": 0,
    "beam": 14,
    "most_active": 400,
}
# A classifier has learned how often each phrase is said, so a language model only breaks ties.
CLASSIFIER_WEIGHTS = Weights(acoustic=1, ngram=0.1)


class Classified(Utterances):
    """Candidates whose scores are a classifier's log probabilities."""


def transcribe(utterances: Utterances, decoder: Decoder) -> list[dict[str, Any]]:
    return output_rows(utterances, decode_all(utterances, decoder))


def decode_all(utterances: Utterances, decoder: Decoder, threads: int | None = None) -> list[Result]:
    decoder = suited(decoder, utterances)
    if utterances.kind == "candidates":
        return decoder.second_pass(_merge(utterances, decoder))
    trials, tokens = search_input(utterances, decoder)
    names = [_name(utterances, item) for item in utterances]
    return decoder.decode_batch(
        trials, tokens, threads=threads, with_candidates=True, names=names, kind=utterances.kind
    )


def suited(decoder: Decoder, utterances: Utterances) -> Decoder:
    """Refuses settings that were tuned on another kind of input, and fills in this kind's defaults."""
    settings = decoder.settings
    saved_lists = settings.tuned_on != "candidates" and all(item.scores for item in utterances)
    if settings.tuned_on not in (None, utterances.kind) and not saved_lists:
        raise InputError(
            f"{utterances.source}: it holds {utterances.kind}, and the settings were tuned on {settings.tuned_on}"
        )
    if utterances.kind != "phonemes":
        return decoder
    return decoder.with_settings(
        **{name: value for name, value in PHONEME_DEFAULTS.items() if name not in settings.model_fields_set}
    )


def search_input(utterances: Utterances, decoder: Decoder) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Each utterance's frames, and their tokens."""
    tokens = utterances.tokens if utterances.kind == "posteriors" else decoder.confusions.tokens
    with naming(utterances.source):
        decoder.searcher(tokens)
    trials = []
    for item in utterances:
        with naming(_name(utterances, item)):
            trials.append(decoder.confusions.frames(item.recognised[0]) if item.log_probs is None else item.log_probs)
    return trials, tokens


def _merge(utterances: Utterances, decoder: Decoder) -> list[Result]:
    merger, recombine = Merger(decoder.lm, decoder.confusions), not is_ranked(utterances)
    usual = CLASSIFIER_WEIGHTS if isinstance(utterances, Classified) else default_weights(utterances, decoder.settings)
    weights, results = decoder.settings.merging or usual, []
    for item in progress(utterances.items, "merging"):
        with naming(_name(utterances, item)):
            ranked = merger.candidates(item, recombine).ranked(weights)
        results.append(decoder.result(ranked.texts[0], lambda ranked=ranked: ranked, weights, "candidates", None))  # type: ignore[misc]
    return results


def _name(utterances: Utterances, item: Utterance) -> str:
    return f"{utterances.source}, id {item.id}"


def output_rows(utterances: Utterances, results: Sequence[Result]) -> list[dict[str, Any]]:
    rows = []
    for item, result, phonemes in zip(utterances, results, utterances.phonemes(), strict=True):
        row: dict[str, Any] = {"id": item.id, "text": result.text}
        if phonemes is not None:
            row["phonemes"] = " ".join(phonemes)
        row |= {"ngram_text": result.first_pass_text, "confidence": round(result.confidence, 4), **item.labels}
        row["words"] = [{"text": word.text, "confidence": round(word.confidence, 4)} for word in result.words]
        if utterances.kind == "posteriors":
            for written, word in zip(row["words"], result.words, strict=True):
                written["frames"] = [word.start, word.end]
                if utterances.frame_seconds:
                    written["seconds"] = [round(frame * utterances.frame_seconds, 3) for frame in written["frames"]]
        rows.append(row)
    return rows


def n_best_rows(utterances: Utterances, results: Sequence[Result]) -> list[dict[str, Any]]:
    """Candidate lists that `tune`, `decode` and `score` read."""
    rows = []
    for item, result in zip(utterances, results, strict=True):
        evidence = {name: values.round(4).tolist() for name, values in result.ranked.evidence.items()}
        kept = {name: evidence[name] for name in ("acoustic", "ngram", "rescorer") if name in evidence}
        row: dict[str, Any] = {"id": item.id, "texts": result.ranked.texts}
        rows.append(row | kept | item.labels)
    return rows
