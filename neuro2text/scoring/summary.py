"""Every score of one decoder's output, in percent."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from neuro2text.decoding.confidence import kept_words
from neuro2text.decoding.inputs import checked, parse_phonemes, reference_of
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.errors import InputError
from neuro2text.io.tables import Row
from neuro2text.lm.store import LanguageModel
from neuro2text.text.error_rates import Errors, character_errors, count_errors, word_errors
from neuro2text.text.normalise import Rule, normalise
from neuro2text.text.pronounce import english

CALIBRATION_BINS = 10
Pairs = Sequence[tuple[Row, Utterance]]


def summarise(
    rows: Sequence[Row],
    references: Utterances,
    rule: Rule = "english",
    lm: LanguageModel | None = None,
    n_best: Sequence[Row] | None = None,
) -> dict[str, Any]:
    """`lm` adds the out-of-vocabulary rate, and `n_best` lists the oracle WER."""
    pairs = paired(rows, references)
    sentences = [item.sentence or "" for _, item in pairs]
    errors: dict[str, Errors] = {}
    if all("phonemes" in row for row, _ in pairs):
        errors["per"] = count_errors(
            [
                item.reference_phonemes or (lm.pronouncer if lm else english()).phonemes(item.sentence or "")
                for _, item in pairs
            ],
            [parse_phonemes(str(row["phonemes"])) for row, _ in pairs],
        )
    errors["cer"] = character_errors(sentences, _texts(pairs, "text"), rule)
    errors["wer"] = word_errors(sentences, _texts(pairs, "text"), rule)
    if all("ngram_text" in row for row, _ in pairs):
        errors["ngram_wer"] = word_errors(sentences, _texts(pairs, "ngram_text"), rule)
    if n_best is not None:
        lists = {
            item.id: row.get("texts") or [""]
            for row, item in paired(n_best, references.take(_places(references, pairs)))
        }
        if len(lists) < len(pairs):
            raise InputError(f"{references.source}: the n-best lists lack some of the decoded trials")
        least = [
            word_errors([item.sentence or ""] * len(lists[item.id]), lists[item.id], rule).edits.min()
            for _, item in pairs
        ]
        errors["oracle_wer"] = Errors(np.array(least), errors["wer"].lengths)

    summary: dict[str, Any] = {"trials": len(pairs), "words": int(errors["wer"].lengths.sum()), "rule": rule}
    summary |= _rates(errors)
    summary["intervals"] = {name: np.round(counted.interval(), 3).tolist() for name, counted in errors.items()}
    if lm is not None:
        known = set(lm.pronunciations.texts)
        words = normalise(" \n".join(sentences), lm.rule).split()
        summary["oov_rate"] = round(100 * sum(word not in known for word in words) / max(len(words), 1), 3)
    if all("words" in row for row, _ in pairs):
        summary["confidence"] = calibration(pairs, lambda text: normalise(text, lm.rule if lm else "english"))
    for label, key in (("session", "sessions"), ("corpus", "corpora")):
        groups = np.array([str(item.labels.get(label) or row.get(label) or "") for row, item in pairs])
        if any(groups):
            summary[key] = {
                group: {
                    "trials": int((groups == group).sum()),
                    **_rates(errors, groups == group),
                    "wer_interval": np.round(errors["wer"][groups == group].interval(), 3).tolist(),
                }
                for group in np.unique(groups).tolist()
            }
    return summary


def compare(rows: Sequence[Row], baseline: Sequence[Row], references: Utterances, rule: Rule) -> dict[str, Any]:
    """The WER of `rows` minus that of `baseline`, with a paired interval."""
    first, second = paired(rows, references), paired(baseline, references)
    if _places(references, first) != _places(references, second):
        raise InputError(f"{references.source}: the two outputs cover different trials")
    sentences = [item.sentence or "" for _, item in first]
    change = word_errors(sentences, _texts(first, "text"), rule) - word_errors(sentences, _texts(second, "text"), rule)
    return {"wer_change": round(change.rate, 3), "interval": np.round(change.interval(), 3).tolist()}


def paired(rows: Sequence[Row], references: Utterances) -> Pairs:
    """Each row with its reference, by id. A split that has any output must have all of it."""
    names = checked(
        Utterances("the output", "candidates", [reference_of(row, number) for number, row in enumerate(rows)])
    )
    by_id = {item.id: row for item, row in zip(names, rows, strict=True)}
    if strangers := by_id.keys() - {item.id for item in references}:
        raise InputError(f"{references.source}: it has no trial with the id {min(strangers)}")
    splits = {item.labels.get("split") for item in references if item.id in by_id}
    scored = [item for item in references.labelled() if item.labels.get("split") in splits]
    if missing := [item.id for item in scored if item.id not in by_id]:
        raise InputError(f"{references.source}: {len(missing)} of its trials have no output, such as {missing[0]}")
    if not scored:
        raise InputError(f"{references.source}: the decoded trials have no reference sentences")
    return [(by_id[item.id], item) for item in scored]


def calibration(pairs: Pairs, clean: Callable[[str], str]) -> dict[str, float]:
    """How word confidences compare with how often the words are right."""
    sure = np.array([word["confidence"] for row, _ in pairs for word in row["words"]], float)
    right = np.concatenate(
        [kept_words([word["text"] for word in row["words"]], clean(item.sentence or "").split()) for row, item in pairs]
    )
    bins = (sure * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    totals = {
        "mean": sure.sum(),
        "words_right": right.sum(),
        "calibration_error": abs(np.bincount(bins, sure - right)).sum(),
    }
    return {name: round(100 * float(total) / max(len(sure), 1), 3) for name, total in totals.items()}


def _places(references: Utterances, pairs: Pairs) -> list[int]:
    splits = {item.labels.get("split") for _, item in pairs}
    return [place for place, item in enumerate(references) if item.labels.get("split") in splits]


def _texts(pairs: Pairs, column: str) -> list[str]:
    if wrong := [item.id for row, item in pairs if not isinstance(row.get(column), str)]:
        raise InputError(f"the output for id {wrong[0]} has no {column}")
    return [row[column] for row, _ in pairs]


def _rates(errors: Mapping[str, Errors], trials: np.ndarray | None = None) -> dict[str, float]:
    return {name: round((counted if trials is None else counted[trials]).rate, 3) for name, counted in errors.items()}
