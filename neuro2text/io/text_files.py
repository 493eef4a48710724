"""Text files, plain or compressed."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from pathlib import Path

from neuro2text.errors import InputError, reading

BLOCK_BYTES = 8 << 20


def read_blocks(path: Path) -> Iterator[str]:
    """Yields whole lines, several megabytes at a time, with "\\n" line ends."""
    from bs4.dammit import UnicodeDammit
    from xopen import xopen

    with reading(path, "text"), xopen(path, "rb", threads=0) as file:
        while data := file.read(BLOCK_BYTES) + file.readline():
            if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # its lines do not end at a byte
                data += file.read()
            elif b"\0" in data:
                raise InputError(f"{path}: this is binary data, not text; save it as UTF-8")
            text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
            yield text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return "".join(read_blocks(path))
