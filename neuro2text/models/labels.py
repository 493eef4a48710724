"""A trial's labels in each kind of unit, and the way back to text."""

from collections.abc import Iterable, Sequence

from neuro2text.models.config import Units
from neuro2text.text.normalise import normalise
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import BLANK, SIL, TOKENS

Labels = tuple[str, ...]


def labels_of(text: str | None, phonemes: Sequence[str] | None, units: Units) -> Labels | None:
    """None for an unlabelled trial. Characters, like phonemes, have SIL after every word."""
    if units == "phonemes" and phonemes is not None:
        return tuple(phonemes)
    if text is None:
        return None
    if units == "phonemes":
        return english().phonemes(text)
    words = normalise(text).split()
    return tuple(words if units == "words" else (token for word in words for token in (*word, SIL)))


def token_set(labels: Iterable[Labels], units: Units) -> tuple[str, ...]:
    found = {token for row in labels for token in row}
    return TOKENS if units == "phonemes" and found <= set(TOKENS) else (BLANK, *sorted(found - {BLANK}))


def text_of(labels: Sequence[str], units: Units) -> str:
    if units == "words":
        return " ".join(labels)
    return " ".join("".join(" " if token == SIL else token for token in labels).split())
