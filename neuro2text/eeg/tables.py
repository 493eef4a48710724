"""Scores as a table, for the report and for the terminal."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

from neuro2text.eeg.trust import ALPHA, Score
from neuro2text.report.blocks import Block, Notice, Table


def p_text(p: float) -> str:
    return f"{p:.2g}" if p >= 0.001 else "<0.001"


def score_table(scores: Sequence[Score], caption: str = "") -> Table:
    labels = [key for key in ("condition", "subject") if any(each.get(key) for each in scores)]
    rows = [
        [
            each["name"],
            *(each.get(key) or "" for key in labels),
            *(each[key] for key in ("value", "chance", "noise")),
            *(p_text(each[key]) for key in ("p", "p_corrected")),
            each["verdict"],
        ]
        for each in scores
    ]
    tests = max((each["tests"] for each in scores), default=0)
    correction = f" after Holm's correction for {tests} tests" * (tests > 1)
    method = f"p is from permuting within blocks; verdicts are at {ALPHA}{correction}."
    columns = ["score", *labels, "value", "chance", "noise input", "p", "corrected p", "verdict"]
    return Table(columns, rows, f"{caption} {method}".strip())


def as_text(blocks: Iterable[Block]) -> str:
    """A report's paragraphs, notices and tables, for the terminal."""
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            rows = [
                [f"{cell:#.3g}".rstrip(".") if isinstance(cell, float) else cell for cell in row] for row in block.rows
            ]
            parts.append(f"{block.caption}\n{tabulate(rows, block.columns, disable_numparse=True)}")
        elif isinstance(block, str | Notice):
            parts.append(block if isinstance(block, str) else block.text)
    return "\n\n".join(parts)
