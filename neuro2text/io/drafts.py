"""Names for work in progress. They carry their writer's host and process, so a killed one's can be found."""

import glob
import os
import platform
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

DRAFT, PREVIOUS, SCRATCH = ".draft", ".previous", "neuro2text"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_NAME = re.compile(r"(?P<purpose>\.?\w+)-(?P<host>[0-9a-f]{8})\.(?P<process>\d+)-(?P<name>.+)", re.DOTALL)


def beside(path: Path, purpose: str) -> Path:
    return path.with_name(_prefix(purpose) + path.name)


def _prefix(purpose: str) -> str:
    return f"{purpose}-{_HOST}.{os.getpid()}-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder. It may hold a person's recordings, so those of killed runs are deleted first."""
    remove_abandoned_scratch()
    with tempfile.TemporaryDirectory(prefix=_prefix(SCRATCH)) as folder:
        yield Path(folder)


def is_draft(path: Path) -> bool:
    return bool((parts := _NAME.fullmatch(path.name)) and parts["purpose"] in (DRAFT, PREVIOUS))


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Drafts from other machines stay, since their writers may be alive."""
    _remove_unless_running(folder.glob(f"{DRAFT}-{_HOST}.*"))


def remove_abandoned_below(folder: Path) -> None:
    """Those from other machines too: on a cluster, the run before was mostly on another node."""
    _remove_unless_running(folder.rglob(f"{DRAFT}-*"))


def remove_abandoned_scratch() -> None:
    _remove_unless_running(Path(tempfile.gettempdir()).glob(f"{SCRATCH}-{_HOST}.*"))


def _remove_unless_running(found: Iterable[Path]) -> None:
    for path in list(found):
        if (parts := _NAME.fullmatch(path.name)) and not _is_running(parts):
            with suppress(OSError):  # another user's, in a shared folder
                remove(path)


remove_abandoned_once = cache(remove_abandoned)  # listing a folder for each of its many files would be quadratic


def set_aside(path: Path) -> list[Path]:
    """Earlier versions of `path` whose replacement was cut short."""
    found = path.parent.glob(f"{PREVIOUS}-*-{glob.escape(path.name)}")
    return [
        previous
        for previous in found
        if (parts := _NAME.fullmatch(previous.name)) and parts["name"] == path.name and not previous.is_symlink()
        if previous == beside(path, PREVIOUS) or not _is_running(parts)
    ]


def replaced_below(folder: Path) -> list[Path]:
    """The paths that have an earlier version set aside."""
    found = ((path, _NAME.fullmatch(path.name)) for path in folder.rglob(f"{PREVIOUS}-*"))
    return [path.with_name(parts["name"]) for path, parts in found if parts]


def _is_running(parts: re.Match[str]) -> bool:
    import psutil

    return parts["host"] == _HOST and psutil.pid_exists(int(parts["process"]))
