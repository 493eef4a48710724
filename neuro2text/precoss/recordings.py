"""Audio with syllable times: a folder in ARCTIC's layout, or a table with a row for each syllable."""

from collections import defaultdict
from pathlib import Path

from neuro2text.corpus.readers.arctic import ALIGNMENTS, Recording, Span, read_recordings
from neuro2text.errors import InputError, naming
from neuro2text.io.audio import audio_seconds
from neuro2text.io.tables import parse_number, read_table
from neuro2text.precoss.front_end import RATE
from neuro2text.precoss.sentence import syllable_spans


def read_syllables(source: Path) -> list[Recording]:
    if source.is_dir() or source.name == ALIGNMENTS:
        recordings = read_recordings(source if source.is_dir() else source.parent)
    else:
        recordings = _from_table(source)
    for recording in recordings:
        with naming(f"{source}, {recording.id}"):
            syllable_spans(syllable_times(recording), round(audio_seconds(recording.audio) * RATE))
    return recordings


def syllable_times(recording: Recording) -> list[tuple[float, float]]:
    return [(start, end) for _, start, end in recording.syllables]


def _from_table(path: Path) -> list[Recording]:
    syllables: dict[str, list[Span]] = defaultdict(list)
    for row in read_table(path, ["audio", "start", "end"]):
        with naming(f"{path}, a syllable of {row['audio']}"):
            times = parse_number(row["start"], "start"), parse_number(row["end"], "end")
        syllables[row["audio"].replace("\\", "/")].append((row.get("syllable", ""), *times))
    if missing := [name for name in syllables if not (path.parent / name).is_file()]:
        raise InputError(f"{path}: there is no sound file {path.parent / missing[0]}")
    return [
        Recording(name, "", path.parent / name, [], sorted(spans, key=lambda span: span[1]), [])
        for name, spans in syllables.items()
    ]
