"""Decoding recognised phonemes with the encoder-decoder."""

from typing import Any

from neuro2text.decoding.utterances import Phonemes, Utterances
from neuro2text.errors import InputError
from neuro2text.seq2seq.model import Seq2Seq
from neuro2text.text.tokens import PHONES, SIL

MOST_PHONEMES = 500  # in one trial; the network learns from single sentences


def candidate_rows(model: Seq2Seq, utterances: Utterances, count: int = 10) -> list[dict[str, Any]]:
    """Rows that `score` reads, and that `tune` and `decode` take as candidate lists."""
    strings = checked_phonemes(utterances)
    return [
        {
            "id": item.id,
            "text": next(iter(found)),
            "phonemes": " ".join(string),
            "texts": list(found),
            "log_probs": [round(score, 3) for score in found.values()],
            **item.labels,
        }
        for item, string, found in zip(utterances, strings, model.candidates(strings, count), strict=True)
    ]


def checked_phonemes(utterances: Utterances) -> list[Phonemes]:
    strings = []
    for item, string in zip(utterances, utterances.phonemes(), strict=True):
        place = f"{utterances.source}, id {item.id}"
        if string is None:
            raise InputError(f"{place}: it has no phonemes")
        if strangers := set(string) - {*PHONES, SIL}:
            raise InputError(f"{place}: {min(strangers)!r} is not an ARPAbet phone or SIL")
        if len(string) > MOST_PHONEMES:
            raise InputError(f"{place}: it has {len(string):,} phonemes; the limit is {MOST_PHONEMES}")
        strings.append(string)
    return strings
