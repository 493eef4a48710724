"""Files and folders that appear whole or not at all, and the manifest that gives each folder its format version."""

import errno
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuro2text.errors import InputError, reading
from neuro2text.io import drafts

MANIFEST, LOCK = "neuro2text.json", ".lock"
_NO_ROOM = re.compile(
    "No space left|File too large|quota exceeded"
    r"|requested and \d+ written"  # NumPy
    r"|unexpected pos \d+ vs"  # PyTorch
    r"|(^|: )System error\.$"  # libsndfile
)


class NoRoom(OSError):
    """A full disk, with the name of what was being written."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the many ways in which libraries report a full disk into one `OSError` that names the output."""
    try:
        yield
    except Exception as error:
        # Scratch is often on another disk, so an inner error keeps its path, unless that is a draft's.
        is_named = isinstance(error, NoRoom) and not any(map(drafts.is_draft, Path(error.filename).parents))
        if is_named or not _is_out_of_room(error):
            raise
        raise NoRoom(errno.ENOSPC, "the disk is full, or a size limit was reached", str(path)) from error


def _is_out_of_room(error: BaseException | None) -> bool:
    return error is not None and bool(_NO_ROOM.search(str(error)) or _is_out_of_room(error.__context__))


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yields a draft path with the same suffix, which replaces `path` once the block succeeds."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not an ordinary file; name a file to write")
    path = path.resolve()
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        drafts.remove_abandoned_once(path.parent)
        draft = drafts.beside(path, drafts.DRAFT)
        try:
            yield draft
            draft.replace(path)
        finally:
            drafts.remove(draft)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Before any work: refuses output files that are folders, or that would replace an input or each other."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file to write")
        if path.resolve() in taken:
            raise InputError(f"{path}: this is also an input or another output; choose another name")
        _check_writable(path)
        if owner := next((folder for folder in taken if _is_part_of(path.resolve(), folder)), None):
            raise InputError(f"{path}: this is part of the input {owner}; choose another name")
        taken.add(path.resolve())


def _is_part_of(path: Path, folder: Path) -> bool:
    return path.parent == folder and path.exists() and path.name in {MANIFEST, *_manifest(folder).get("files", [])}


def _check_writable(path: Path) -> None:
    nearest = next(parent for parent in path.resolve().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: cannot write there, as {nearest} is not a folder that you may write in")


def write_json(path: Path, value: Any) -> None:
    with output_file(path) as draft:
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def check_replaceable(path: Path, kind: str, in_place: bool = False) -> None:
    """Before any work: refuses an output folder that holds anything but an earlier result of the same kind.

    `in_place` is for a caller that writes into the folder, and does not replace it with `output_folder`.
    """
    _recover(path)
    is_empty = path.is_dir() and all(drafts.is_draft(entry) or entry.name == LOCK for entry in path.iterdir())
    if path.exists() and not is_empty and _manifest(path).get("format") != kind:
        raise InputError(f"{path}: this exists and is not a neuro2text {kind}; choose a new or empty folder")
    if not in_place and os.path.ismount(path.resolve()):
        raise InputError(f"{path}: a mount point cannot be replaced; name a folder inside it")
    _check_writable(path / MANIFEST if in_place else path)


@contextmanager
def output_folder(path: Path, kind: str, version: int) -> Iterator[Path]:
    """Yields an empty draft folder, which gains a manifest and replaces `path` once the block succeeds."""
    check_replaceable(path, kind)
    path = path.resolve()
    draft = drafts.beside(path, drafts.DRAFT)
    drafts.remove_abandoned(path.parent)
    drafts.remove(draft)
    try:
        with writing(path):
            draft.mkdir(parents=True)
            yield draft
            files = sorted(entry.name for entry in draft.iterdir())
            write_json(draft / MANIFEST, {"format": kind, "version": version, "files": files})
        check_replaceable(path, kind)
        if path.exists():
            path.rename(drafts.beside(path, drafts.PREVIOUS))
        draft.rename(path)
    finally:
        drafts.remove(draft)
        _recover(path)


def tidy_after_kill(folder: Path) -> None:
    """For a folder that the caller has locked. What a killed run left may be the reason why the disk is full."""
    drafts.remove_abandoned_below(folder)
    drafts.remove_abandoned_scratch()
    for path in drafts.replaced_below(folder):
        _recover(path)


def _recover(path: Path) -> None:
    """Ends a replacement, wherever it stopped. The earlier folder comes back unless the new one is in its place."""
    path = path.resolve()
    for previous in drafts.set_aside(path):
        if not (path / MANIFEST).exists():
            previous.rename(path)
            continue
        ours = _manifest(previous).get("files", [])
        for entry in previous.iterdir():
            if entry.name not in ours and not (path / entry.name).exists():  # a user's own notes or settings stay
                entry.rename(path / entry.name)
        # Without its manifest, a half-deleted folder's files would look like the user's.
        drafts.remove(previous.rename(drafts.beside(previous, drafts.DRAFT)))


def _manifest(path: Path) -> dict[str, Any]:
    if not (path / MANIFEST).is_file():
        return {}
    with reading(path / MANIFEST, "a manifest"):
        manifest = dict(json.loads((path / MANIFEST).read_bytes()))
        return manifest | {"files": [str(name) for name in manifest.get("files", [])]}


def check_folder(path: Path, kind: str, version: int) -> None:
    """Refuses a folder that is not a whole `kind`, or that a newer release wrote."""
    if os.access(path.resolve().parent, os.W_OK):
        _recover(path)
    if not path.exists():
        raise InputError(f"{path}: no such {kind} folder")
    manifest = _manifest(path)
    if manifest.get("format") != kind:
        raise InputError(f"{path}: this is not a neuro2text {kind} folder")
    if manifest.get("version") not in range(1, version + 1):
        raise InputError(f"{path}: {kind} format version {manifest.get('version')} needs a newer neuro2text")
    if missing := [name for name in manifest.get("files", []) if not (path / name).exists()]:
        raise InputError(f"{path}: {missing[0]} is missing from this {kind}")
