"""Hidden names for work in progress. They carry their writer's host and process, so a killed one's can be found."""

import glob
import os
import platform
import re
import shutil
import zlib
from functools import cache
from pathlib import Path

DRAFT, PREVIOUS = "draft", "previous"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_NAME = re.compile(rf"\.(?:{DRAFT}|{PREVIOUS})-(?P<host>[0-9a-f]{{8}})\.(?P<process>\d+)-(?P<name>.+)", re.DOTALL)


def beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{purpose}-{_HOST}.{os.getpid()}-{path.name}")


def is_draft(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Drafts from other machines stay, since their writers may be alive."""
    for draft in folder.glob(f".{DRAFT}-{_HOST}.*"):
        if (parts := _NAME.fullmatch(draft.name)) and not _is_running(parts) and os.access(folder, os.W_OK):
            remove(draft)


remove_abandoned_once = cache(remove_abandoned)  # listing a folder for each of its many files would be quadratic


def set_aside(path: Path) -> list[Path]:
    """Earlier versions of `path` whose replacement was cut short."""
    found = path.parent.glob(f".{PREVIOUS}-*-{glob.escape(path.name)}")
    return [
        previous
        for previous in found
        if (parts := _NAME.fullmatch(previous.name)) and parts["name"] == path.name and not previous.is_symlink()
        if previous == beside(path, PREVIOUS) or not _is_running(parts)
    ]


def _is_running(parts: re.Match[str]) -> bool:
    import psutil

    return parts["host"] == _HOST and psutil.pid_exists(int(parts["process"]))
