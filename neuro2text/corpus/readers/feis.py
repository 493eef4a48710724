"""FEIS (Wellington and Clayton 2019): data_eeg/SUBJECT/PHASE.zip, or experiments/SUBJECT/PHASE.csv."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas

from neuro2text.corpus.readers.scalp import AUDIO_RATE, scalp_info
from neuro2text.corpus.readers.source import Source, find_release_files
from neuro2text.corpus.store import signal_fault
from neuro2text.corpus.trial import Split, Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.audio import read_audio
from neuro2text.io.progress import progress
from neuro2text.text.tokens import SIL

RATE = 256.0
CHANNELS = ("F3", "FC5", "AF3", "F7", "T7", "P7", "O1", "O2", "P8", "T8", "F8", "AF4", "FC6", "F4")
CONDITIONS = {
    "stimuli": "heard",
    "articulators": "fixation",
    "thinking": "imagined",
    "speaking": "overt",
    "resting": "rest",
}
# The four words name vowels: only the vowel was said.
PHONES = {"fleece": "IY", "goose": "UW", "trap": "AE", "thought": "AO"} | {
    name: name.upper() for name in ("p", "t", "k", "f", "s", "sh", "v", "z", "zh", "m", "n", "ng")
}
TIME = "Time:256Hz"
MERGED = "full_eeg"  # every phase in one file
RUN_STARTS = (0, 64, 112)  # trials; the English files' clock hides the breaks between runs
TRIAL_SECONDS = 22
VAL_TRIALS = 16  # one of each label
AUDIO_FOLDERS = ("data_wav", "wavs")
VOICES = {"05": "04"}  # who heard another's recordings


def read(source: Path) -> Source:
    def is_table(file: Path) -> bool:
        is_person = re.fullmatch(r"(chinese-)?\d+", file.parent.name)  # the repository also holds code and its tables
        return bool(is_person) and file.suffix in (".csv", ".zip") and file.stem in (*CONDITIONS, MERGED)

    folders: dict[Path, dict[str, Path]] = {}
    for file in find_release_files(source, is_table, "data_eeg/01/thinking.zip"):
        folders.setdefault(file.parent, {}).setdefault(file.stem, file)  # an unzipped copy sorts first
    tables = {folder: _needed(found) for folder, found in folders.items()}
    clips = {folder: _clip_files(folder) for folder in folders}
    files = [file for folder in folders for file in (*tables[folder], *clips[folder].values())]
    trials = (
        trial
        for folder in progress(folders, "reading", unit="person")
        for trial in _read_person(folder.name, tables[folder], clips[folder])
    )
    return Source(scalp_info(CHANNELS, "feis", files[0]), list(dict.fromkeys(files)), trials)


def _needed(tables: dict[str, Path]) -> list[Path]:
    """The merged file repeats the others, and is read only if one of them is missing."""
    phases = [file for name, file in tables.items() if name != MERGED]
    return [tables[MERGED]] if MERGED in tables and len(phases) < len(CONDITIONS) else phases


def _clip_files(folder: Path) -> dict[str, Path]:
    voice = VOICES.get(folder.name, folder.name)
    paths = (folder.parents[1] / name / voice / "wavs" / f"{label}.wav" for name in AUDIO_FOLDERS for label in PHONES)
    return {path.stem: path for path in paths if path.is_file()}


def _read_person(subject: str, tables: list[Path], clip_files: dict[str, Path]) -> Iterator[Trial]:
    clips = {label: read_audio(path, AUDIO_RATE) for label, path in clip_files.items()}
    found = sorted((item for path in tables for item in _read_table(path, subject)), key=lambda item: item[1].start)
    earlier = sorted({number for number, trial in found if trial.block != found[-1][1].block})
    for number, trial in found:
        split: Split = "train"
        if earlier:  # a single run has nothing to hold out
            split = "test" if number > earlier[-1] else "val" if number in earlier[-VAL_TRIALS:] else "train"
        if trial.text in clips:  # a phase repeats its phone once a second, as the release's combined_wavs do
            audio = np.tile(clips[trial.text], max(round(len(trial.features) / RATE), 1))
            trial = replace(trial, audio=audio, audio_rate=AUDIO_RATE)
        yield replace(trial, split=split)


def _load(path: Path) -> pandas.DataFrame:
    with reading(path, "a FEIS table"):
        if path.suffix == ".csv":
            table = pandas.read_csv(path, engine="pyarrow")
        else:
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if Path(name).name == f"{path.stem}.csv"]
                if not names:
                    raise InputError(f"{path}: there is no {path.stem}.csv in it")
                table = pandas.read_csv(archive.open(names[0]), engine="pyarrow")
    # The Chinese files have no labels, and number their channels. The headset and software were the same.
    labelled = "Channel 1" not in table
    table = table.rename(columns={f"Channel {index}": name for index, name in enumerate(CHANNELS, 1)})
    wanted = [TIME, "Epoch", *CHANNELS, *["Label"] * labelled, *["Stage"] * (path.stem == MERGED)]
    if missing := [name for name in wanted if name not in table]:
        raise InputError(f"{path}: it has no column {missing[0]}; give the file as it was released")
    if table.empty:
        raise InputError(f"{path}: there are no samples in it")
    return table


def _read_table(path: Path, subject: str) -> Iterator[tuple[int, Trial]]:
    """Each phase of a trial, with the trial's number."""
    table = _load(path)
    with reading(path, "a FEIS table"):
        times, epochs = table[TIME].to_numpy(float), table["Epoch"].astype(int).to_numpy()
        signal = table[list(CHANNELS)].to_numpy(np.float32)
    if not np.isfinite(times).all():
        raise InputError(f"{path}: sample {np.isfinite(times).argmin() + 1} has no time")
    stages = table["Stage"].to_numpy(object) if path.stem == MERGED else np.full(len(table), path.stem)
    starts = np.flatnonzero(np.r_[True, (epochs[1:] != epochs[:-1]) | (stages[1:] != stages[:-1])])
    run, earlier_trials = 1, 0
    for first, end in zip(starts, [*starts[1:], len(table)], strict=True):
        if first and epochs[first] < epochs[first - 1]:  # the Chinese files count and time each run afresh
            run, earlier_trials = run + 1, earlier_trials + epochs[first - 1] + 1
        number, where = int(epochs[first] + earlier_trials), f"{path}, epoch {epochs[first]}"
        label = table["Label"].iat[first] if "Label" in table else None
        if label is not None and label not in PHONES:
            raise InputError(f"{where}: {label!r} is not one of FEIS's labels")
        if stages[first] not in CONDITIONS:
            raise InputError(f"{where}: {stages[first]!r} is not one of FEIS's stages")
        if fault := signal_fault(signal[first:end], len(CHANNELS)):
            raise InputError(f"{where}: {fault}")
        condition = CONDITIONS[stages[first]]
        text = None if condition == "rest" else label  # rest carries the label of what was just said
        trial = Trial(
            id=f"{subject}_{number:03d}_{condition}",
            features=signal[first:end],
            rate=RATE,
            start=float(times[first] + earlier_trials * TRIAL_SECONDS),
            text=text,
            phonemes=None if text is None else (PHONES[text], SIL),
            subject=subject,
            session=subject,
            block=str(run if label is None else np.searchsorted(RUN_STARTS, number, "right")),
            condition=condition,
        )
        yield number, trial
