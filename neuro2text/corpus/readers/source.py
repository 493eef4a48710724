"""What a reader returns, and how it finds a release's files."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError

DEEPEST = 4  # folders between what the user names and a data file
DEEPEST_UNPACKED = 16  # KaraOne's archives hold its authors' whole path
ARCHIVES = (".zip", ".tar", ".gz", ".tgz")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    info: CorpusInfo
    files: list[Path]  # everything that is read, so that a recipe can tell when its corpus is stale
    trials: Iterator[Trial]  # read on demand, with sessions in time order


def find_release_files(source: Path, wanted: Callable[[Path], bool], example: str) -> list[Path]:
    """The data files at or below `source`, for a release laid out as ROOT/folder/file."""
    if source.is_file() and source.suffix in ARCHIVES:
        raise InputError(f"{source}: unpack this archive, and name the folder")
    if not (files := [file for file in files_below(source, depth=DEEPEST) if wanted(file)]):
        raise InputError(f"{source}: found no files like {example} here")
    source, root = _absolute(source), release_root(source, files)
    if root in source.parents and sum(map(wanted, root.glob("*/*"))) > len(files):
        logger.warning("Reading only %s. For the whole release, name %s.", source.name, root)
    return files


def release_root(source: Path, files: Sequence[Path]) -> Path:
    """The one ROOT of files that are laid out as ROOT/folder/file."""
    root, *others = sorted({file.parents[1] for file in files})
    if others:
        raise InputError(f"{source}: there is a release in both {root} and {others[0]}; name one of them")
    return root


def files_below(source: Path, pattern: str = "*", depth: int = DEEPEST_UNPACKED) -> list[Path]:
    """In the order of their paths. Linked folders are followed."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    return [file for file in _walk(_absolute(source), depth) if file.match(pattern)]


def _absolute(source: Path) -> Path:
    """A linked file keeps its own name and folder, which say what it holds."""
    return source.resolve() if source.is_dir() else source.absolute()


def _walk(path: Path, depth: int) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif depth >= 0:
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith((".", "__MACOSX")):  # archives made on a Mac shadow every file
                yield from _walk(entry, depth - 1)
