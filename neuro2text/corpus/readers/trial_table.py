"""The table of trials that a lab keeps: one row a trial, with a `path` and a `text`."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeGuard

from neuro2text.corpus.cuts import Cut
from neuro2text.corpus.recordings.channels import TEXT_COLUMNS
from neuro2text.corpus.store import SPLITS
from neuro2text.corpus.trial import Split, split_name
from neuro2text.errors import InputError, naming
from neuro2text.io.tables import parse_number, read_table
from neuro2text.text.normalise import one_spelling

# Each column, and the names under which it is found.
COLUMNS = {
    "path": ("path", "file", "filename", "file_name", "filepath", "file_path", "recording"),
    "text": TEXT_COLUMNS,
    "id": ("id", "trial_id"),
    "start": ("start", "start_time", "onset"),
    "end": ("end", "end_time", "stop", "stop_time"),
    "duration": ("duration",),
    "rate": ("rate", "sample_rate", "sampling_rate", "sfreq", "fs"),
    "subject": ("subject", "participant"),
    "session": ("session", "day"),
    "block": ("block", "run"),
    "condition": ("condition",),
    "split": ("split",),
    "audio": ("audio",),
}
NAMES = ("subject", "session", "block", "condition")  # in which letter case does not matter
_UNIT = re.compile(r"_?[(\[](s|sec|seconds|hz)[)\]]$|_(s|sec|seconds|hz)$")

logger = logging.getLogger(__name__)


class _Files:
    """Finds a table's files from its own folder, or else from the working one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._entries = folder, dict[Path, dict[str, list[Path]]]()

    def find(self, cell: str) -> Path:
        if not cell:
            raise InputError("it has no path")
        path = Path(cell.replace("\\", "/")).expanduser()
        for place in (self.folder / path, path):
            if (found := self._in_any_case(place)).exists():
                return found
        raise InputError(f"there is no file {self.folder / path}")

    def _in_any_case(self, path: Path) -> Path:
        """Letter case does not matter where most tables are typed."""
        if path.exists() or not (parent := self._in_any_case(path.parent)).is_dir():
            return path
        if parent not in self._entries:
            self._entries[parent] = {}
            for entry in parent.iterdir():
                self._entries[parent].setdefault(entry.name.casefold(), []).append(entry)
        alike = self._entries[parent].get(path.name.casefold(), [])
        return alike[0] if len(alike) == 1 else path


def read_cuts(path: Path) -> tuple[list[Cut], bool]:
    """The rows, and whether they are whole recordings whose own events are to give the trials."""
    rows = [
        {_UNIT.sub("", name): cell for name, cell in row.items()} for row in read_table(path, any_of=COLUMNS["path"])
    ]
    header = list(rows[0]) if rows else []
    found = {column: name for column, names in COLUMNS.items() for name in reversed(names) if name in header}
    for name in header:
        if re.match(r"(start|end|onset|stop|duration)_", name) and not {"start", "end", "duration"} & found.keys():
            raise InputError(f"{path}: give {name} in seconds, in columns named start and end")
    for name in (found[column] for column in NAMES if column in found):
        for row, cell in zip(rows, one_spelling([row[name] for row in rows], str.casefold), strict=True):
            row[name] = cell
    if "text" not in found and (unread := [name for name in header if name and name not in found.values()]):
        logger.warning("%s: it has no column named text, and does not use %s", path, ", ".join(unread))
    cuts, files = [], _Files(path.parent)
    for number, row in enumerate(rows, 1):
        cells = {column: row[found[column]] if column in found else "" for column in COLUMNS}
        if cells["path"] or cells["text"]:  # rows of units or totals have neither
            with naming(f"{path}, row {number}"):
                cuts.append(_cut(files, cells))
    if not cuts:
        raise InputError(f"{path}: there are no trials in it")
    return cuts, not {"text", "id", "start", "end", "duration"} & found.keys()


def _cut(files: _Files, row: Mapping[str, str]) -> Cut:
    split = split_name(row["split"])
    if split and not _is_split(split):
        raise InputError(f"its split is {row['split']!r}; choose from {', '.join(SPLITS)}")
    start, end, duration = (_seconds(row, name) for name in ("start", "end", "duration"))
    if start is None and row["start"] and (end or duration):
        raise InputError(f"its start is {row['start']!r}, which is not a number")
    return Cut(
        path=files.find(row["path"]),
        start=start or 0.0,
        end=end if end is not None or duration is None else (start or 0.0) + duration,
        text=row["text"] or None,
        id=row["id"],
        rate=_rate(row["rate"]),
        subject=row["subject"],
        session=row["session"],
        block=row["block"],
        condition=row["condition"],
        split=split if _is_split(split) else None,
        audio=files.find(row["audio"]) if row["audio"] else None,
    )


def _is_split(name: str) -> TypeGuard[Split]:
    return name in SPLITS


def _is_blank(cell: str) -> bool:
    return cell.lower() in ("", "-", "na", "n/a", "nan", "none", "null")


def _seconds(row: Mapping[str, str], name: str) -> float | None:
    """Seconds, or minutes:seconds, or hours:minutes:seconds."""
    if _is_blank(row[name]):
        return None
    parts = row[name].removesuffix("s").split(":")
    return sum(parse_number(part, name) * 60**place for place, part in enumerate(reversed(parts)))


def _rate(cell: str) -> float | None:
    if _is_blank(cell):
        return None
    digits = cell.lower().removesuffix("hz").strip()
    if re.fullmatch(r"[1-9]\d,\d{3}", digits):
        raise InputError(f"the rate {cell!r} can be read in two ways; write it without a separator")
    if re.fullmatch(r"[1-9][.,]\d{3}", digits):  # nothing is recorded at a few Hz, so this groups thousands
        digits = digits[0] + digits[2:]
    if (rate := parse_number(digits, "rate")) <= 0:
        raise InputError(f"its rate is {cell}")
    return rate
