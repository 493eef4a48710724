"""The files that the two Brain-to-Text competitions take. Rows keep the release's order."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from neuro2text.io.output import output_file
from neuro2text.text.normalise import normalise


def write_submission(rows: Sequence[Mapping[str, Any]], competition: Literal["t12", "t15"], path: Path) -> None:
    texts = [normalise(row["text"], competition).lstrip("- ") for row in rows]  # a spreadsheet would run "-..."
    with output_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        if competition == "t12":
            file.writelines(f"{text}\n" for text in texts)
        else:
            csv.writer(file, lineterminator="\n").writerows([("id", "text"), *enumerate(texts)])
