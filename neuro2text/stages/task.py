"""A piece of work, and the stamp that tells whether its outputs are still current."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from neuro2text.io.checksums import checksum
from neuro2text.io.output import write_json

STAMPS = ".stages"
MOST_HASHED_BYTES = 1 << 28  # larger outputs go by size; a corpus keeps a hash of its content in a small file


@dataclass(frozen=True)
class Task:
    name: str  # unique within a recipe
    run: Callable[[], object]
    settings: Any  # every value that the outputs depend on
    reads: Sequence[Path]  # files and folders, whether a user's or an earlier task's
    writes: Sequence[Path]


class Stamps:
    """Files inside the run's folder are compared by content, so that a stage redone to the same result costs nothing
    further and the folder can be moved. A user's files, which may be huge, are compared by size and time."""

    def __init__(self, out: Path) -> None:
        self.out = out

    def causes(self, task: Task) -> dict[str, Any]:
        """Taken before the task runs, so that an input edited meanwhile leaves it stale."""
        settings = to_jsonable_python(task.settings)
        return {
            "neuro2text's version": version("neuro2text"),
            "its settings": settings,
            "an input": self._of(task.reads),
        }

    def record(self, task: Task, causes: dict[str, Any]) -> None:
        write_json(self._path(task), causes | {"its output": self._of(task.writes)})

    def why_stale(self, task: Task) -> str | None:
        try:
            stamp = dict(json.loads(self._path(task).read_bytes()))
        except (OSError, ValueError, TypeError):
            return "it has no result yet"
        now = self.causes(task) | {"its output": self._of(task.writes)}
        return next((f"{what} changed" for what, value in now.items() if stamp.get(what) != value), None)

    def _path(self, task: Task) -> Path:
        return self.out / STAMPS / f"{task.name}.json"

    def _of(self, paths: Iterable[Path]) -> dict[str, str]:
        found = {}
        for path in paths:
            for file in sorted(filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])):
                status = file.stat()
                if not file.is_relative_to(self.out):
                    found[str(file.absolute())] = f"{status.st_size} bytes at {status.st_mtime_ns}"
                elif status.st_size > MOST_HASHED_BYTES:
                    found[str(file.relative_to(self.out))] = f"{status.st_size} bytes"
                else:
                    found[str(file.relative_to(self.out))] = checksum(file)
        return found
