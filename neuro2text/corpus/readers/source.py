"""What a reader returns, and how it finds a release's files."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError

DEEPEST = 4  # folders between what the user names and a data file
ARCHIVES = (".zip", ".tar", ".gz", ".tgz")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    info: CorpusInfo
    files: list[Path]  # everything that is read, so that a recipe can tell when its corpus is stale
    trials: Iterator[Trial]  # read on demand, with sessions in time order


def find_release_files(source: Path, wanted: Callable[[Path], bool], example: str) -> list[Path]:
    """The data files at or below `source`, for a release laid out as ROOT/folder/file."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if source.is_file() and source.suffix in ARCHIVES:
        raise InputError(f"{source}: unpack this archive, and name the folder")
    source = source.resolve() if source.is_dir() else source.absolute()
    files = [file for file in _files_below(source, DEEPEST) if wanted(file)]
    if not files:
        raise InputError(f"{source}: found no files like {example} here")
    root, *others = sorted({file.parents[1] for file in files})
    if others:
        raise InputError(f"{source}: there is a release in both {root} and {others[0]}; name one of them")
    if root in source.parents and sum(map(wanted, root.glob("*/*"))) > len(files):
        logger.warning("Reading only %s. For the whole release, name %s.", source.name, root)
    return files


def _files_below(path: Path, depth: int) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif depth >= 0:
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith((".", "__MACOSX")):  # archives made on a Mac shadow every file
                yield from _files_below(entry, depth - 1)
