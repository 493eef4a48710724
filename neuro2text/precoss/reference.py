"""The onset times that marks are scored against."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from neuro2text.errors import InputError, naming
from neuro2text.io.tables import parse_number, read_rows

TIME_COLUMNS = ("onset", "start", "onsets")  # the last is a list, as `neuro2text onsets` writes it


@dataclass(frozen=True)
class Reference:
    path: Path
    times: dict[str, list[float]]  # by the audio file that a table names, or by the id of a line of marks

    @classmethod
    def read(cls, path: Path) -> Self:
        times: dict[str, list[float]] = {}
        for row in read_rows(path, TIME_COLUMNS):
            cell: object = next((row[name] for name in TIME_COLUMNS if name in row), [])
            name = row.get("id", "") if isinstance(cell, list) else row.get("audio", "")
            with naming(path):
                onsets = [parse_number(str(each), "onset") for each in (cell if isinstance(cell, list) else [cell])]
            times.setdefault(str(name).replace("\\", "/"), []).extend(onsets)
        if not any(times.values()):
            raise InputError(f"{path}: there are no onset times in it")
        return cls(path, times)

    def times_of(self, file: Path, label: str, seconds: float) -> list[float]:
        """One recording's times serve for every envelope, such as those decoded from its repeats."""
        own = (name for name in self.times if name == label or (self.path.parent / name).resolve() == file.resolve())
        name = next(iter(self.times) if len(self.times) == 1 else own, None)
        if name is None:
            raise InputError(f"{self.path}: it has the times of {len(self.times)} recordings, and none is {label}")
        if outside := [time for time in self.times[name] if not 0 <= time <= seconds]:
            raise InputError(f"{self.path}: {outside[0]:g} s is outside {label}, which lasts {seconds:g} s")
        return self.times[name]
