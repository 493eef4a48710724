"""Files and folders that appear whole or not at all, and the manifest that gives each folder its format version."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuro2text.errors import InputError, reading

MANIFEST = "neuro2text.json"


def _beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{purpose}-{os.getpid()}-{path.name}")


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yields a draft path with the same suffix, which replaces `path` once the block succeeds."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not an ordinary file; name a file to write")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(path, "draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Before any work: refuses output files that are folders, or that would replace an input or each other."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file to write")
        if path.resolve() in taken:
            raise InputError(f"{path}: this is also an input or another output; choose another name")
        taken.add(path.resolve())


def write_json(path: Path, value: Any) -> None:
    with output_file(path) as draft:
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def check_replaceable(path: Path, kind: str) -> None:
    """Refuses an output folder that holds anything but an earlier result of the same kind."""
    if path.exists() and (not path.is_dir() or (any(path.iterdir()) and _manifest(path).get("format") != kind)):
        raise InputError(f"{path}: this exists and is not a neuro2text {kind}; choose a new or empty folder")


@contextmanager
def output_folder(path: Path, kind: str, version: int) -> Iterator[Path]:
    """Yields an empty draft folder, which gains a manifest and replaces `path` once the block succeeds."""
    check_replaceable(path, kind)
    path = path.resolve()
    draft, previous = _beside(path, "draft"), _beside(path, "previous")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        files = sorted(entry.name for entry in draft.iterdir())
        write_json(draft / MANIFEST, {"format": kind, "version": version, "files": files})
        check_replaceable(path, kind)
        ours = {MANIFEST, *files, *_manifest(path).get("files", [])}
        if path.exists():
            path.rename(previous)
        draft.rename(path)
        if previous.exists():
            for entry in previous.iterdir():
                if entry.name not in ours:  # a user's own notes or settings stay
                    entry.rename(path / entry.name)
            shutil.rmtree(previous)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _manifest(path: Path) -> dict[str, Any]:
    if not (path / MANIFEST).is_file():
        return {}
    with reading(path / MANIFEST, "a manifest"):
        return dict(json.loads((path / MANIFEST).read_bytes()))


def check_folder(path: Path, kind: str, version: int) -> None:
    """Refuses a folder that is not a whole `kind`, or that a newer release wrote."""
    if not path.exists():
        raise InputError(f"{path}: no such {kind} folder")
    manifest = _manifest(path)
    if manifest.get("format") != kind:
        raise InputError(f"{path}: this is not a neuro2text {kind} folder")
    if manifest.get("version") not in range(1, version + 1):
        raise InputError(f"{path}: {kind} format version {manifest.get('version')} needs a newer neuro2text")
    if missing := [name for name in manifest.get("files", []) if not (path / name).exists()]:
        raise InputError(f"{path}: {missing[0]} is missing from this {kind}")
