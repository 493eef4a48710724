"""Recordings as text, one sample a line: plain numbers, or the exports of Emotiv, OpenBCI and spreadsheets."""

import io
import re
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from neuro2text.corpus.recordings.channels import TEXT_COLUMNS, is_marker, is_signal, words_of
from neuro2text.corpus.recordings.recording import MOST_CHANNELS, Event, Rate, Recording, clock_rate
from neuro2text.errors import InputError
from neuro2text.io.tables import split_cells
from neuro2text.io.text_files import read_text

HEAD_LINES = 64  # in which the layout is worked out
SAMPLED_LINES = 24  # from all over the file, to see how it writes numbers
_NUMBER = re.compile(r"[-+]?(\d[\d.,\u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_TITLE_RATE = re.compile(r"sampl(?:e|ing)(?:[ _]?rate)?\s*[:=]\s*(?:eeg_)?(\d+(?:\.\d+)?)", re.IGNORECASE)
_TITLE_NAMES = re.compile(r"\blabels:([^,]+)")  # Emotiv's older exports have no header line
_TITLE_COUNT = re.compile(r"channels = (\d{1,2})\b.*First Column = SampleIndex", re.DOTALL)  # nor have OpenBCI's
_CLOCK = re.compile(r"(original )?(t|ts|time|times|timestamps?|time stamp)( (s|sec|seconds|ms|hz))?")


def read(path: Path, asked: Rate) -> Recording:
    lines = read_text(path).replace("\u2212", "-").split("\n")
    title, table = _parse(path, lines)
    names = list(table.columns)
    if any(name.upper().startswith("EEG.") for name in names):  # Emotiv: everything else is derived or motion
        names = [name for name in names if name.upper().startswith("EEG.")]
    # Columns of words, and those that are filled only now and then, are not signals.
    numbers = {name: _numbers(table, name) for name in names if is_signal(name) and table[name].notna().mean() > 0.5}
    signals = {name: column for name, column in numbers.items() if column.notna().mean() > 0.05}
    for name, column in signals.items():
        if column.isna().any():
            sample = int(column.isna().argmax())
            cell = table[name].iloc[sample]
            raise InputError(f"{path}: sample {sample} of {name} is {'missing' if pd.isna(cell) else repr(cell)}")
    if not signals:
        raise InputError(f"{path}: none of its columns is a signal")
    stated = (
        float(found[1]) if (found := _TITLE_RATE.search(title)) else _rate_of_clock(table, asked.given or asked.default)
    )
    rate = asked.of(path, stated)
    channels = [re.sub(r"(?i)^EEG\.", "", name) for name in signals]
    recording = Recording.of(path, np.stack(list(signals.values()), 1, dtype=np.float32), rate, channels)
    left_out = tuple(name for name in table.columns if name not in signals)
    return replace(recording, events=_events(table, rate), left_out=left_out)


def _parse(path: Path, lines: list[str]) -> tuple[str, pd.DataFrame]:
    """Whatever stands above the header, and the table below it."""
    lines = [line for line in lines if line.strip(' \t;|,"') and not line.startswith("```")]
    head = [line for line in lines[:HEAD_LINES] if re.search(r"\d", line)]
    if not head:
        raise InputError(f"{path}: it has no numbers")
    typical = sorted(head[len(head) // 2 :], key=len)[(len(head) + 1) // 4]  # of middling length, and past any title
    separator = next((mark for mark in "\t;|," if mark in typical), " ")
    if re.fullmatch(r"(\s*-?\d+,\d+)(\s+-?\d+,\d+)+\s*", typical):
        separator = " "

    def cells(line: str) -> list[str]:
        return split_cells(line.strip() if separator == " " else line, separator)

    if (columns := len(cells(typical))) > MOST_CHANNELS:
        raise InputError(f"{path}: {columns:,} columns are over the limit of {MOST_CHANNELS:,}; save one sample a line")
    rows = [cells(line) for line in lines[:HEAD_LINES]]
    least = max(_count_numbers(cells(typical)) / 2, 1)
    is_data = [_count_numbers(row) >= least and not _counts_columns(row) for row in rows]
    if not any(is_data):
        raise InputError(f"{path}: found no lines of numbers")
    first = next((index for index, pair in enumerate(pairwise([*is_data, True])) if all(pair)), is_data.index(True))
    title, width = "\n".join(lines[:first]), max(map(len, compress(rows, is_data)))
    header = _header(rows[:first], title, least) or list(map(str, range(width)))
    names = [name or f"unnamed {index}" for index, name in enumerate(header + [""] * (width - len(header)))]
    if repeated := [name for name in names if names.count(name) > 1 and is_signal(name)]:
        raise InputError(f"{path}: two columns are named {repeated[0]!r}")
    decimal = _decimal_mark(path, [cells(line) for line in lines[first :: len(lines) // SAMPLED_LINES + 1]])
    above = set(lines[:first])  # joined files repeat these lines
    table = pd.read_csv(
        io.StringIO(
            "\n".join(line for line in lines[first:] if line not in above and not line.startswith(("# ", "%")))
        ),
        sep=r"\s+" if separator == " " else separator,
        names=[name if name not in names[:index] else f"{name} {index}" for index, name in enumerate(names)],
        index_col=False,
        decimal=decimal,
        skipinitialspace=True,
        keep_default_na=False,  # "null" and "none" are words
        na_values=["", "NaN", "nan", "n/a"],
        low_memory=False,
    )
    table.attrs["decimal"] = decimal
    return title, table


def _decimal_mark(path: Path, rows: list[list[str]]) -> str:
    for column in zip(*rows, strict=False):
        grouped = [cell for cell in column if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell)]
        plain = [cell for cell in column if re.fullmatch(r"-?\d{1,3}", cell)]
        if grouped and len(grouped) + len(plain) == len(column) and any(abs(int(cell)) > 99 for cell in plain):
            raise InputError(
                f"{path}: {grouped[0]!r} may be a fraction or thousands; save without thousands separators"
            )
    numbers = [cell for row in rows for cell in row if _NUMBER.fullmatch(cell)]
    has_point = any(re.search(r"\.(\d{1,2}|\d{4,})$|,.*\.", cell) for cell in numbers)
    return "," if not has_point and any("," in cell for cell in numbers) else "."


def _numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """NaN for each cell that is not a number. Thousands may be grouped."""
    if pd.api.types.is_numeric_dtype(column := table[name]):
        return column
    grouping = re.compile(r"\s|(?<=\d)[.](?=\d{3}\b)" if table.attrs["decimal"] == "," else r"\s|,(?=\d{3}[.,])")
    return pd.to_numeric(column.map(lambda cell: grouping.sub("", str(cell)).replace(",", ".")), errors="coerce")


def _count_numbers(row: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in row)


def _counts_columns(row: list[str]) -> bool:
    """A header of 0, 1, 2 and so on, as pandas writes for an array."""
    digits = [int(cell) for cell in row if cell.isdecimal()]
    in_order = len(digits) > 1 and digits[0] in (0, 1) and digits == list(range(digits[0], digits[0] + len(digits)))
    return in_order and len(digits) == _count_numbers(row)


def _header(above: list[list[str]], title: str, least: float) -> list[str]:
    """The nearest line with enough different names, which passes over a line of units."""
    if listed := _TITLE_NAMES.search(title):
        return listed[1].split()
    if (counted := _TITLE_COUNT.search(title)) and "EXG Channel" not in title:
        return ["Sample Index", *(f"EXG Channel {number}" for number in range(int(counted[1])))]
    for row in reversed(above):
        if len(set(filter(None, row))) > least or len(row) == least == 1:
            return [row[0].lstrip("#% "), *row[1:]]
    return []


def _rate_of_clock(table: pd.DataFrame, given: float | None) -> float | None:
    """Time stamps are rough, so a given rate stands unless they are clearly in seconds and disagree."""
    for name in table.columns:
        if _CLOCK.fullmatch(words_of(name)):
            times = _numbers(table, name).to_numpy(float)
            rate = clock_rate(times / (1000 if words_of(name).endswith(" ms") else 1))
            if rate and rate > 5:  # anything slower is a count of samples, or milliseconds that do not say so
                return rate if not given or 0.1 < abs(np.log(rate / given)) < 3 else None
    return None


def _events(table: pd.DataFrame, rate: float) -> list[Event]:
    """Each run of one value in the label column, or else in a marker column."""
    markers = [name for name in table.columns if is_marker(name) and not re.search("index|type", words_of(name))]
    for name in sorted(markers, key=lambda name: words_of(name) not in TEXT_COLUMNS):
        codes, values = pd.factorize(table[name])
        texts = [f"{value:g}" if isinstance(value, float) else str(value).strip() for value in values] + [""]
        changed = np.diff(codes, prepend=-2) != 0
        for counter in (other for other in table.columns if words_of(other) in ("trial", "epoch")):
            changed |= np.diff(pd.factorize(table[counter])[0], prepend=-2) != 0
        runs = pairwise([*np.flatnonzero(changed).tolist(), len(table)])
        events = [Event(first / rate, (last - first) / rate, texts[codes[first]]) for first, last in runs]
        if events := [event for event in events if event.text not in ("", "0")]:
            return events
    return []
