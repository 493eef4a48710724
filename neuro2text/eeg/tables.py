"""Scores as a table, for the report and for the terminal."""

from collections.abc import Sequence

from neuro2text.eeg.trust import ALPHA, Score
from neuro2text.report.blocks import Table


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
    method = f"p is from permuting within blocks; verdicts are at {ALPHA} after Holm's correction for {tests} tests."
    columns = ["score", *labels, "value", "chance", "noise input", "p", "corrected p", "verdict"]
    return Table(columns, rows, f"{caption} {method}".strip())
