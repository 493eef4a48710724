"""A BIDS folder: its recordings, with the channel types and events of their sidecar files."""

from dataclasses import replace
from pathlib import Path

from mne_bids import find_matching_paths, get_bids_path_from_fname, read_raw_bids
from mne_bids.config import ALLOWED_DATATYPE_EXTENSIONS

from neuro2text.corpus.cuts import Cut
from neuro2text.corpus.recordings import open_recording, signals_only
from neuro2text.corpus.recordings.channels import TEXT_COLUMNS
from neuro2text.corpus.recordings.mne_files import from_raw, quietly
from neuro2text.corpus.recordings.recording import Event, Recording
from neuro2text.errors import InputError, naming, reading
from neuro2text.io.tables import parse_number, read_table

KINDS = ("eeg", "ieeg", "emg", "meg")
MISSING = ("", "n/a")


def whole_recordings(root: Path) -> list[Cut]:
    extensions = sorted({extension for kind in KINDS for extension in ALLOWED_DATATYPE_EXTENSIONS[kind]})
    with reading(root, "a BIDS folder"):
        found = find_matching_paths(root, datatypes=KINDS, suffixes=KINDS, extensions=extensions, ignore_nosub=True)
    if not found:
        raise InputError(f"{root}: found no BIDS recordings here; for other files, name a table of trials")
    found.sort(key=lambda one: [str(part or "").zfill(12) for part in (one.subject, one.session, one.run, one.task)])
    return [
        Cut(one.fpath, subject=one.subject, session=one.session or "", block=one.run or "", condition=one.task or "")
        for one in found
    ]


def open_bids_recording(path: Path, rate: float | None, default_rate: float | None) -> Recording:
    with reading(path, "a BIDS recording"), quietly(path):
        named = get_bids_path_from_fname(path)
        events = named.find_matching_sidecar("events", ".tsv", on_error="ignore")
        if path.suffix == ".nwb":  # which MNE does not read
            recording = open_recording(path, rate, default_rate)
        else:
            recording = signals_only(from_raw(path, read_raw_bids(named, verbose="ERROR")))
    return replace(recording, events=_events(Path(events))) if events else recording


def _events(path: Path) -> list[Event]:
    """Where the table has a column of words, rows without one are other events, such as fixation crosses."""
    rows = read_table(path, ["onset"])
    filled = {name for row in rows for name, cell in row.items() if cell not in MISSING}
    column = next((name for name in (*TEXT_COLUMNS, "trial_type", "value") if name in filled), "")
    with naming(path):
        return [
            Event(
                parse_number(row["onset"], "onset"),
                0.0 if row.get("duration", "") in MISSING else parse_number(row["duration"], "duration"),
                row.get(column, ""),
            )
            for row in rows
            if row["onset"] not in MISSING and not (column and row[column] in MISSING)
        ]
