"""Recorded sentences with phone times: `alignments.jsonl` beside an `audio` folder. They hold no brain signal."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuro2text.corpus.readers.source import Source
from neuro2text.errors import InputError, reading
from neuro2text.io.audio import AUDIO_SUFFIXES
from neuro2text.io.tables import read_jsonl

ALIGNMENTS = "alignments.jsonl"
Span = tuple[str, float, float]  # a label, and its start and end in seconds


@dataclass(frozen=True)
class Recording:
    id: str
    text: str
    audio: Path
    phones: list[Span]  # each list is empty where the file has none
    syllables: list[Span]
    words: list[Span]


def read(source: Path) -> Source:
    """The speech, with simulated signals."""
    from neuro2text.corpus.simulator.config import RecordedSpeechConfig
    from neuro2text.corpus.simulator.recorded_speech import simulate_from

    return simulate_from(source, RecordedSpeechConfig())


def read_recordings(folder: Path) -> list[Recording]:
    path = folder / ALIGNMENTS
    if not path.is_file():
        raise InputError(f"{folder}: there is no {ALIGNMENTS} here")
    recordings: dict[str, Recording] = {}
    for number, row in enumerate(read_jsonl(path), 1):
        with reading(f"{path}, record {number}", "an alignment"):
            name = str(row["id"])
            if name in recordings or Path(name).name != name:
                raise ValueError(f"its id, {name}, is used twice or is not a file name")
            files = (folder / "audio" / f"{name}{suffix}" for suffix in AUDIO_SUFFIXES)
            if not (audio := next(filter(Path.is_file, files), None)):
                raise InputError(f"{folder / 'audio'}: there is no sound file for {name}")
            spans = (_spans(row.get(tier, [])) for tier in ("phones", "syllables", "words"))
            recordings[name] = Recording(name, str(row.get("text", "")), audio, *spans)
    if not recordings:
        raise InputError(f"{path}: there are no recordings in it")
    return list(recordings.values())


def _spans(rows: list[list[Any]]) -> list[Span]:
    spans, previous = [(str(label), float(start), float(end)) for label, start, end, *_ in rows], 0.0
    for label, start, end in spans:
        if not previous <= start <= end < float("inf"):
            raise ValueError(f"the times of {label!r}, {start:g} to {end:g} s, are out of order")
        previous = start
    return spans
