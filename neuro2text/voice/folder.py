"""A folder of speech: one WAV file a trial, and a list that says what each was made from."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from neuro2text.io.audio import write_wav
from neuro2text.io.output import output_folder
from neuro2text.io.progress import progress
from neuro2text.io.tables import read_jsonl, write_jsonl

FORMAT, VERSION = "speech", 1
LIST_FILE = "speech.jsonl"
LONGEST_STEM = 150  # bytes


def write_speech(out: Path, ids: Sequence[str], sounds: Iterable[np.ndarray], rate: int, made_from: str) -> None:
    """`made_from` goes into the list, and into each file's comment tag."""
    rows, taken = list[dict[str, object]](), set[str]()
    with output_folder(out, FORMAT, VERSION) as draft:
        for name, sound in progress(zip(ids, sounds, strict=True), "speaking", total=len(ids), unit="trial"):
            stem = re.sub(r"^[.\-]|[^\w.+\- ]", "_", name).encode()[:LONGEST_STEM].decode(errors="ignore") or "_"
            while stem.casefold() in taken:  # some file systems ignore case
                stem += f"~{len(rows)}"
            taken.add(stem.casefold())
            write_wav(draft / f"{stem}.wav", sound, rate, made_from)
            rows.append({"id": name, "file": f"{stem}.wav", "seconds": len(sound) / rate, "made_from": made_from})
        write_jsonl(draft / LIST_FILE, rows)


def speech_files(folder: Path) -> dict[str, Path]:
    return {row["id"]: folder / row["file"] for row in read_jsonl(folder / LIST_FILE)}
