"""Sections as one HTML page that needs no other file and runs no script."""

import base64
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from rapidfuzz.distance import Levenshtein

from neuro2text.io.output import output_file
from neuro2text.report.blocks import Alignment, Section, Table


def write_page(path: Path, title: str, headline: str, notices: Sequence[str], sections: Sequence[Section]) -> None:
    environment = Environment(loader=PackageLoader("neuro2text", "report"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "embedded": lambda file: base64.b64encode(file.read_bytes()).decode(),
        "word_pairs": word_pairs,
        "numeric_columns": _numeric_columns,
        "significant": lambda value: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip("."),
    }
    page = environment.get_template("page.html").render(
        title=title, headline=headline, notices=notices, sections=[section for section in sections if section.blocks]
    )
    with output_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def word_pairs(alignment: Alignment) -> Iterator[tuple[str, str]]:
    """Each reference word over its decoded word; the missing side of an insertion or deletion is empty."""
    for step in Levenshtein.opcodes(alignment.reference, alignment.decoded):
        sides = alignment.reference[step.src_start : step.src_end], alignment.decoded[step.dest_start : step.dest_end]
        yield from zip_longest(*sides, fillvalue="")


def _numeric_columns(table: Table) -> list[bool]:
    return [
        any(not isinstance(cell, str | None) for row in table.rows for cell in row[place : place + 1])
        for place in range(len(table.columns))
    ]
