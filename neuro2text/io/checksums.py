"""Telling whether a file has changed. The hash is quick, and no defence against forgery."""

import hashlib
from pathlib import Path

import xxhash


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]
