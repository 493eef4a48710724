"""The default token set, in the order of the labs' stored labels."""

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
