"""Names and phrases that a user adds at decoding time."""

import re
from collections.abc import Sequence
from pathlib import Path

from neuro2text.errors import InputError
from neuro2text.io.text_files import read_text
from neuro2text.lm.pronunciations import Pronunciations
from neuro2text.lm.store import LanguageModel
from neuro2text.ngram.model import UNKNOWN
from neuro2text.text.lexicon import Lexicon
from neuro2text.text.normalise import normalise
from neuro2text.text.tokens import SIL, arpabet, token_name
from neuro2text.text.word_columns import words_first


def read_hotwords(path: Path) -> tuple[str, ...]:
    lines: list[str] = []
    for line in words_first(read_text(path).split("\n")):
        if re.fullmatch(r"\W*hotwords?\W*", line, re.IGNORECASE):
            lines.clear()  # whatever stood above a header was a title
        elif re.search(r"\w", line) and not line.lstrip().startswith("#"):
            lines.append(line.strip())
    return tuple(lines)


def pronounce_hotwords(hotwords: Sequence[str], lm: LanguageModel, with_boundary: bool) -> Pronunciations:
    """Each hotword is a word or phrase, which its phones may follow after a tab, comma, semicolon or equals sign."""
    entries = [_parse(hotword, lm) for hotword in hotwords]
    words = {word for text, phones in entries if not phones for word in text.split()}
    found = lm.pronouncer.pronounce(words) if words else {}
    if silent := sorted(word for word in words if not found[word]):
        raise InputError(f"hotword {silent[0]!r}: its pronunciation cannot be guessed; write the phones after a tab")
    lexicon: Lexicon = {}
    for text, phones in entries:
        phones = phones or [phone for word in text.split() for phone in (*found[word][0], SIL)]
        phones = phones[:-1] if phones[-1] == SIL else phones
        lexicon.setdefault(text, []).append(tuple(phone for phone in phones if with_boundary or phone != SIL))
    return Pronunciations.of((text, UNKNOWN, variants) for text, variants in lexicon.items())


def _parse(hotword: str, lm: LanguageModel) -> tuple[str, list[str]]:
    known = {*lm.phones, SIL}

    def phones_of(fields: Sequence[str]) -> list[str]:
        return [name if (name := token_name(field)) in known else arpabet(name) or name for field in fields]

    text, *rest = re.split(r"[\t,;=]", hotword.replace('"', "").strip("\t,; "))
    phones = phones_of(" ".join(rest).split())
    if not rest and len(fields := text.split()) > 2 and set(phones_of(fields[1:])) <= known and lm.rule == "english":
        text, phones = fields[0], phones_of(fields[1:])  # a line as in CMUdict
    if not set(phones) <= known:
        if "\t" in hotword or "=" in hotword or 2 * sum(phone in known for phone in phones) >= len(phones):
            strange = next(phone for phone in phones if phone not in known)
            raise InputError(f"hotword {hotword!r}: {strange!r} is not one of the lexicon's phones")
        text, phones = hotword, []  # the comma belongs to the phrase
    if not (text := normalise(text, lm.rule)) or phones == [SIL]:
        raise InputError(f"hotword {hotword!r}: there is no word in it")
    return text, phones
