"""The default token set, in the order of the labs' stored labels."""

from collections.abc import Sequence

from neuro2text.errors import InputError

BLANK = "<blank>"
SIL = "SIL"  # follows every word
PHONES = (
    *("AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G", "HH", "IH", "IY", "JH"),
    *("K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH"),
)
TOKENS = (BLANK, *PHONES, SIL)

_OTHER_NAMES = {"BLANK": BLANK, "<BLANK>": BLANK, "<BLK>": BLANK, "SIL": SIL, "<SIL>": SIL, "|": SIL}


def token_name(name: str) -> str:
    """Maps the usual names of the blank and the word boundary onto ours."""
    return _OTHER_NAMES.get(name.strip().upper(), name.strip())


def arpabet(name: str) -> str | None:
    """The stress-free, upper-case form of an ARPAbet phone, or None for any other token."""
    phone = name.upper().rstrip("012")
    return phone if phone in PHONES else None


def canonical_tokens(tokens: Sequence[str]) -> tuple[str, ...]:
    """A model's token names as lexicons write them: ARPAbet in upper case, and any other set as it is."""
    names = [token_name(token) for token in tokens]
    if set(PHONES) <= {name.upper() for name in names}:
        names = [name.upper() if name.upper() in PHONES else name for name in names]
    if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
        raise InputError(f"the token {repeated[0]!r} is listed twice")
    return tuple(names)
