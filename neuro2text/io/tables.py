"""Tables as spreadsheets and people save them, and JSON lines."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from neuro2text.errors import InputError, reading
from neuro2text.io.output import output_file
from neuro2text.io.text_files import read_blocks, read_text

SEPARATORS = "\t,;|"
MOST_TITLE_LINES = 30
JSON_SUFFIXES = {".jsonl", ".json", ".ndjson"}
Row = Mapping[str, Any]


def column_name(cell: str) -> str:
    return "_".join(cell.lower().replace("-", " ").split())


def suffixes(path: Path) -> set[str]:
    return {suffix.lower() for suffix in path.suffixes}


def read_rows(path: Path, any_of: Sequence[str]) -> Sequence[Row]:
    """JSON lines or a table, by the file's name."""
    return read_jsonl(path) if JSON_SUFFIXES & suffixes(path) else read_table(path, any_of=any_of)


def read_table(path: Path, required: Sequence[str] = (), any_of: Sequence[str] = ()) -> list[dict[str, str]]:
    """Rows by `column_name`. The header is the first line with every `required` column and one of `any_of`."""
    lines = (_sheet_text(path) if path.suffix.lower() == ".xlsx" else read_text(path)).split("\n")
    with reading(path, "a table"):
        if not (found := _find_header(lines, required, any_of)):
            wanted = ", ".join(filter(None, [*required, " or ".join(any_of[:2])]))
            raise InputError(f"{path}: found no header line with the columns {wanted}")
        start, separator, header = found
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise InputError(f"{path}: two columns are named {repeated[0]!r}")
        body = ["" if line.startswith("```") else line for line in lines[start + 1 :]]
        try:
            records = list(_split("\n".join(body), separator, strict=True))
        except csv.Error:  # quotes that belong to the text, as scripts write them
            records = [line.split(separator) for line in body]
    rows = []
    for number, record in enumerate(records, start + 2):
        cells = [cell.strip() for cell in record]
        if not any(cells) or [column_name(cell) for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {number}: more cells than columns; quote cells that hold {separator!r}")
        rows.append(dict(zip(header, cells + [""] * len(header), strict=False)))
    return rows


def has_header(path: Path, any_of: Sequence[str]) -> bool:
    with reading(path, "a table"):
        return _find_header(next(read_blocks(path), "").split("\n", MOST_TITLE_LINES), (), any_of) is not None


def parse_number(cell: str, name: str) -> float:
    """With a decimal point or comma. Where there are both, the first groups thousands."""
    digits = (
        re.sub(r"[\s']|,(?=.*\.)|\.(?=.*,)", "", unicodedata.normalize("NFKC", cell))
        .replace(",", ".")
        .replace("\u2212", "-")
    )
    try:
        if math.isfinite(number := float(digits)):
            return number
    except ValueError:
        pass
    raise InputError(f"its {name} is {cell!r}, which is not a number")


def split_cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for record in _split(line, separator) for cell in record]


def _split(text: str, separator: str, strict: bool = False) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _sheet_text(path: Path) -> str:
    """A workbook's first sheet, as tab-separated text."""
    import openpyxl

    text = io.StringIO()
    with reading(path, "a workbook"), path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(sheet.values)
    return text.getvalue()


def _find_header(lines: list[str], required: Sequence[str], any_of: Sequence[str]) -> tuple[int, str, list[str]] | None:
    for index, line in enumerate(lines[:MOST_TITLE_LINES]):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            header = [column_name(cell) for cell in split_cells(line, separator)]
            if set(required) <= set(header) and (not any_of or set(any_of) & set(header)):
                return index, separator, header
    return None


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    """One object a line, or one array of them."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        with reading(path, "an array of JSON objects"):
            return [_by_column_name(row) for row in json.loads(text)]
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with reading(f"{path}, line {number}", "a JSON object"):
                rows.append(_by_column_name(json.loads(line)))
    return rows


def _by_column_name(row: Row) -> dict[str, Any]:
    return {column_name(key): value for key, value in row.items()}


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with output_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
