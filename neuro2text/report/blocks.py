"""What a report is made of. Every string is plain text, which the page escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Notice:
    """Something that limits the claim."""

    text: str


@dataclass(frozen=True)
class Score:
    """A table cell: a value with its 95% interval."""

    value: float
    interval: Sequence[float] | None = None
    digits: int = 1


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float | Score | None]]  # a bare float shows three significant digits
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    path: Path  # a PNG file, which the page embeds
    caption: str


@dataclass(frozen=True)
class Sound:
    """Sounds that follow each other share a line."""

    path: Path  # a WAV file, which the page embeds
    label: str


@dataclass(frozen=True)
class Alignment:
    """A sentence and what was decoded, word by word."""

    label: str
    reference: Sequence[str]
    decoded: Sequence[str]


@dataclass(frozen=True)
class Listing:
    """Preformatted text, folded away under its title."""

    title: str
    text: str


Block = str | Notice | Table | Picture | Sound | Alignment | Listing  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
