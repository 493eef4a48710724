"""A recipe's results as one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from neuro2text.io.output import output_file
from neuro2text.text.error_rates import word_errors

SENTENCES_SHOWN = 15


def write_report(results: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    edits = word_errors([row["sentence"] for row in rows], [row["text"] for row in rows], results["rule"]).edits
    worst = [rows[index] for index in (-edits).argsort(kind="stable")[:SENTENCES_SHOWN] if edits[index]]
    environment = Environment(loader=PackageLoader("neuro2text", "stages"), autoescape=True, undefined=StrictUndefined)
    config = yaml.safe_dump(results["config"], sort_keys=False, allow_unicode=True)
    page = environment.get_template("report.html").render(results=results, worst=worst, config=config)
    with output_file(path) as draft:
        draft.write_text(page, encoding="utf-8")
