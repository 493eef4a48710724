"""Reading decoder input: signals through a model, posteriors, recognised phonemes, or candidate sentences."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuro2text.corpus.trial import split_name
from neuro2text.decoding.settings import MOST_CANDIDATES
from neuro2text.decoding.utterances import Phonemes, Utterance, Utterances
from neuro2text.errors import InputError, naming, reading
from neuro2text.io.output import output_file
from neuro2text.io.tables import Row, read_rows
from neuro2text.text.tokens import BLANK, SIL, arpabet, token_name

if TYPE_CHECKING:
    from neuro2text.models.model import Model

POSTERIORS_VERSION = 1
LARGEST_SCORE = 1e100  # so that sums of squares stay finite
RECORDING_SUFFIXES = (".npy", ".mat", ".edf", ".bdf", ".vhdr", ".set", ".cnt", ".fif", ".xdf", ".nwb")
LABELS = ("session", "split", "corpus", "new_session")


def read_input(
    path: Path, model: "Model | None" = None, split: str | None = None, lm: Path | None = None, calibrate: bool = True
) -> Utterances:
    """`lm` is only read for a character model or a classifier. `calibrate` scales a raw model's new sessions."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    suffix = path.suffix.lower()
    if model is not None and not (suffix == ".npz" and _holds_posteriors(path)):
        from neuro2text.decoding.signals import read_signals

        return read_signals(path, model, split, lm, calibrate)
    if model is not None:
        raise InputError(f"{path}: these are posteriors already; leave out --model")
    if path.is_dir() or suffix in RECORDING_SUFFIXES or (suffix == ".npz" and not _holds_posteriors(path)):
        raise InputError(f"{path}: this has no log_probs; a corpus or a recording needs --model")
    read = _read_posteriors(path) if suffix == ".npz" else from_rows(read_rows(path, ["phonemes"]), str(path))
    return read if split is None else in_split(read, split)


def in_split(utterances: Utterances, split: str) -> Utterances:
    chosen = utterances.take(index for index, item in enumerate(utterances) if item.labels.get("split") == split)
    if not chosen:
        raise InputError(f"{utterances.source}: nothing in it is marked as split {split!r}; name another with --split")
    return chosen


def from_rows(rows: Sequence[Row], source: str) -> Utterances:
    """Rows with `texts`, or one decoder's `text`, are candidates; rows with only `phonemes` are recognised phonemes."""
    is_text = any("texts" in row or ("text" in row and "confidence" in row) for row in rows)
    is_text |= not any("phonemes" in row for row in rows)
    items = []
    for number, row in enumerate(rows):
        item = reference_of(row, number)
        with naming(f"{source}, id {item.id}"):
            texts = _strings(row, "texts" if "texts" in row else "text") if is_text else []
            recognised = [parse_phonemes(text) for text in _strings(row, "phonemes")] if "phonemes" in row else []
            if not texts and (is_text or len(recognised) != 1):
                raise InputError("it has no candidate texts" if is_text else "it needs one string of phonemes")
            items.append(replace(item, texts=texts, recognised=recognised, scores=_scores(row, len(texts))))
    return checked(Utterances(source, "candidates" if is_text else "phonemes", items))


def reference_of(row: Row, number: int) -> Utterance:
    phonemes, sentence, name = row.get("reference_phonemes"), row.get("sentence"), row.get("id")
    return Utterance(
        id=str(number if name in (None, "") else name),
        sentence=None if sentence is None else str(sentence),
        reference_phonemes=parse_phonemes(str(phonemes)) if phonemes else None,
        labels={name: split_name(str(row[name])) if name == "split" else row[name] for name in LABELS if row.get(name)},
    )


def combine(outputs: Sequence[Sequence[Row]], references: Utterances) -> Utterances:
    """Several decoders' output rows for the same utterances, as candidate lists to merge."""
    return join([from_rows(rows, references.source) for rows in outputs], references)


def join(lists: Sequence[Utterances], references: Utterances) -> Utterances:
    """Pools the candidates of several inputs, by id."""
    members = [{item.id: item for item in utterances} for utterances in lists]
    for utterances, member in zip(lists, members, strict=True):
        if utterances.kind != "candidates":
            raise InputError(
                f"{utterances.source}: only candidate lists and decoded text can be merged; decode it first"
            )
        if strangers := member.keys() ^ {item.id for item in references}:
            raise InputError(f"{utterances.source}: id {min(strangers)} is not in every input")
    items = []
    for item in references:
        same = [member[item.id] for member in members]
        # Each input's best candidate comes first, then each one's second, and so on.
        ranked = sorted(((rank, text) for one in same for rank, text in enumerate(one.texts)), key=lambda pair: pair[0])
        recognised = [phonemes for one in same for phonemes in one.recognised]
        items.append(
            replace(item, log_probs=None, texts=[text for _, text in ranked], recognised=recognised, scores=())
        )
    return Utterances(references.source, "candidates", items)


def checked(utterances: Utterances) -> Utterances:
    if not utterances:
        raise InputError(f"{utterances.source}: there are no trials in it")
    name, count = Counter(item.id for item in utterances).most_common(1)[0]
    if count > 1:
        raise InputError(f"{utterances.source}: id {name} is used {count} times")
    return utterances


def parse_phonemes(text: str) -> Phonemes:
    """Tokens between spaces or commas. ARPAbet may be in any case, and have stress marks."""
    names = [token_name(name) for name in re.findall(r"""[^\s,;\[\]'"]+""", text)]
    names = [name for name in names if name != BLANK]
    phones = [arpabet(name) for name in names if name != SIL]
    return tuple(arpabet(name) or name for name in names) if all(phones) else tuple(names)


def _strings(row: Row, name: str) -> list[str]:
    values = row.get(name)
    values = [values] if isinstance(values, str) else values
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"{name} must be text, or a list of texts")
    if len(values) > MOST_CANDIDATES:
        raise InputError(f"it has {len(values):,} {name}; the limit is {MOST_CANDIDATES:,}")
    if name == "phonemes" and len(values) > 1 and all(len(value.split()) == 1 for value in values):
        return [" ".join(values)]  # one recogniser's output, as a list of tokens
    return values


def _scores(row: Row, count: int) -> list[float]:
    scores = row.get("acoustic", []) if count else []
    if not isinstance(scores, list) or not all(
        isinstance(one, int | float) and abs(one) < LARGEST_SCORE for one in scores
    ):
        raise InputError("acoustic must be a list of numbers")
    if scores and len(scores) != count:
        raise InputError(f"it has {count} texts and {len(scores)} acoustic scores")
    return scores


def _holds_posteriors(path: Path) -> bool:
    with reading(path, "an .npz file"), np.load(path) as arrays:
        return "log_probs" in arrays


def _texts(array: np.ndarray) -> list[str]:
    """Bytes, as h5py gives them, are UTF-8."""
    return (np.char.decode(array) if array.dtype.kind == "S" else array.astype(str)).tolist()


def _read_posteriors(path: Path) -> Utterances:
    with reading(path, "posteriors"), np.load(path) as file:
        if file.get("version", 1) != POSTERIORS_VERSION:
            raise ValueError("its format needs a newer neuro2text")
        if "tokens" not in file:
            raise ValueError("it has no tokens array to name its columns")
        log_probs, tokens = file["log_probs"].astype(np.float32, copy=False), tuple(_texts(file["tokens"]))
        if log_probs.ndim != 2 or log_probs.shape[1] != len(tokens):
            raise ValueError(f"log_probs has shape {log_probs.shape}, not (frames, {len(tokens)} tokens)")
        lengths = np.ravel(file.get("lengths", len(log_probs)))
        if lengths.sum() != len(log_probs) or (lengths < 0).any() or (lengths % 1).any():
            raise ValueError(f"its lengths must be counts that add up to its {len(log_probs)} frames")
        names = {"ids": "id", "sentences": "sentence", "reference_phonemes": "reference_phonemes"}
        names |= {f"{label}s": label for label in LABELS}
        columns = {name: np.ravel(file[stored]) for stored, name in names.items() if stored in file}
        if wrong := [name for name, column in columns.items() if len(column) != len(lengths)]:
            raise ValueError(f"it has {len(lengths)} lengths and {len(columns[wrong[0]])} values of {wrong[0]}")
        lists = {name: column.tolist() if column.dtype == bool else _texts(column) for name, column in columns.items()}
        frame_seconds = float(file["frame_seconds"]) if "frame_seconds" in file else None
        if frame_seconds is not None and not 0 < frame_seconds < math.inf:
            raise ValueError(f"its frame_seconds is {frame_seconds:g}")
    ends = np.cumsum(lengths, dtype=int).tolist()
    items = [
        replace(
            reference_of({name: column[number] for name, column in lists.items()}, number),
            log_probs=log_probs[start:end],
        )
        for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
    ]
    return checked(Utterances(str(path), "posteriors", items, tokens, frame_seconds))


def save_posteriors(utterances: Utterances, path: Path) -> None:
    if utterances.kind != "posteriors":
        raise InputError(f"{utterances.source}: it has no posteriors to save")
    log_probs = [item.log_probs for item in utterances if item.log_probs is not None]
    arrays: dict[str, Any] = {
        "version": POSTERIORS_VERSION,
        "log_probs": np.concatenate(log_probs),
        "lengths": [len(trial) for trial in log_probs],
        "tokens": utterances.tokens,
        "ids": [item.id for item in utterances],
    }
    optional: dict[str, list[Any]] = {
        "sentences": [item.sentence or "" for item in utterances],
        "reference_phonemes": [" ".join(item.reference_phonemes or ()) for item in utterances],
        **{
            f"{name}s": [item.labels.get(name, False if name == "new_session" else "") for item in utterances]
            for name in LABELS
        },
    }
    arrays |= {name: column for name, column in optional.items() if any(column)}
    if utterances.frame_seconds:
        arrays["frame_seconds"] = utterances.frame_seconds
    with output_file(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)
