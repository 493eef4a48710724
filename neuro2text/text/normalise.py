"""The one text normaliser, for transcripts, language-model text and scoring."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal, get_args

Rule = Literal["english", "any-language", "t12", "t15"]
RULES: tuple[Rule, ...] = get_args(Rule)

_APOSTROPHES = "\u2018\u2019\u02bc\u00b4\u2032`"
_NUMBER = re.compile(
    r"[$0-9](?:(?<=[0-9])|[0-9])[0-9]*"
    r"(?::[0-5][0-9](?![0-9])|(?:,[0-9]{3}(?![0-9]))*(?:\.[0-9]+)?(?:%|(?:st|nd|rd|th|'?s)\b)?)"
)
_QUOTED = re.compile(r"'(?<![^ \n]')([^\n]{0,300}?)'(?![^ \n])")  # a lone apostrophe belongs to its word: boys', 'em
_STRAY_APOSTROPHE = re.compile(r"'(?<![^ \n]')'*(?![^ \n])")
_DASH = re.compile(r"-(?:(?![^ \n'-])|(?<![^ \n'-]-))")  # any hyphen that does not join two words
_UNACCENTED = {"\u00df": "ss", "\u00e6": "ae", "\u0153": "oe", "\u00f8": "o", "\u0142": "l"}  # NFKD leaves these
_MOST_SPOKEN_DIGITS = 12  # longer runs are read digit by digit
_ASCII_WORDS = bytes(code if code > 127 or chr(code).isalnum() or chr(code) in "'-\n" else 32 for code in range(256))


class _WordCharacters(dict[int, str]):
    """A `str.translate` table that keeps ASCII, letters, marks and digits, and turns the rest into spaces."""

    def __init__(self, fold_accents: bool) -> None:
        super().__init__({code: chr(code) for code in range(128)} | {ord("\u2010"): "-"})
        self.fold_accents = fold_accents
        if fold_accents:
            self.update(str.maketrans(_UNACCENTED))

    def __missing__(self, code: int) -> str:
        character, category = chr(code), unicodedata.category(chr(code))
        base = unicodedata.normalize("NFD", character)[0]
        if category[0] in "LMN":
            self[code] = base if self.fold_accents and base.isascii() else character
        else:
            self[code] = "" if category == "Cf" else " "
        return self[code]


_TABLES = {"english": _WordCharacters(fold_accents=True), "any-language": _WordCharacters(fold_accents=False)}


@cache
def _spell(number: str) -> str:
    from num2words import num2words

    hours, colon, minutes = number.partition(":")
    if colon:
        said = "o'clock" if minutes == "00" else "oh" * (minutes[0] == "0") + _spell(minutes.lstrip("0"))
        return f"{_spell(hours.removeprefix('0') or '0')}{said} "
    digits = number.strip("$%stndrh'")
    value = digits.replace(",", "")
    if len(value) > _MOST_SPOKEN_DIGITS or (value.isdigit() and value[0] == "0"):
        words = " ".join(num2words(digit) for digit in value if digit != ".")
    elif number.endswith(("st", "nd", "rd", "th")) and value.isdigit():
        words = num2words(value, to="ordinal")
    elif len(digits) == 4 and digits.isdigit() and 1100 <= int(digits) < 2100 and number[0] != "$":
        words = num2words(int(value), to="year")
    else:
        words = num2words(value).replace(" and ", " ")
    if number.endswith("s"):
        words = words[:-1] + "ies" if words.endswith("y") else words + "s"
    if number[0] == "$":
        words += " dollar" if value == "1" else " dollars"
    words = words.replace("-", " ")
    return f" {words} percent " if number.endswith("%") else f" {words} "


def normalise_lines(text: str, rule: Rule = "english") -> str:
    """Normalises many lines at once. Line ends stay; words are separated by one space or more."""
    if rule in ("t12", "t15"):
        text = re.sub(r"[^a-zA-Z' \n-]", "", text).lower()
        if rule == "t12":
            return text.replace("--", "")
        return text.replace("- ", " ").replace("--", "").replace(" '", "'")
    for apostrophe in _APOSTROPHES:
        text = text.replace(apostrophe, "'")
    # One non-ASCII character takes a whole string off Python's fast paths, so those lines are treated apart.
    table, lines = _TABLES[rule], text.split("\n")
    lines = [line if line.isascii() else unicodedata.normalize("NFKC", line).lower().translate(table) for line in lines]
    text = "\n".join(lines).encode().lower().decode()
    if rule == "english":
        text = _NUMBER.sub(lambda match: _spell(match[0]), text).replace("&", " and ")
    text = _DASH.sub(" ", text.encode().translate(_ASCII_WORDS).decode())
    return _STRAY_APOSTROPHE.sub("", _QUOTED.sub(r"\1", text))


def normalise(text: str, rule: Rule = "english") -> str:
    """Lower-case words with single spaces between them. Hyphens and apostrophes inside a word stay.

    `english` spells out numbers and drops Latin accents. `any-language` keeps accents and digits.
    `t12` and `t15` are the competitions' own scoring rules.
    """
    return " ".join(normalise_lines(text, rule).split())


def one_spelling(texts: Iterable[str | None], key: Callable[[str], str] = normalise) -> list[str]:
    """Each text as the first that has its key, so that `Yes.` and `yes` are one label. None becomes empty."""
    spelt: dict[str, str] = {}
    return [spelt.setdefault(key(text) or text, text) if text else "" for text in texts]
