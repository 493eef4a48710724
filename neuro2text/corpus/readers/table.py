"""A lab's own recordings: a table of trials, one recording with its events, or a BIDS folder."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from os.path import commonpath
from pathlib import Path

import numpy as np

from neuro2text.corpus.cuts import LONGEST_TRIAL, Cut, CutOptions, event_spans
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.readers.source import Source
from neuro2text.corpus.readers.trial_table import COLUMNS, read_cuts
from neuro2text.corpus.recordings import Recording, open_recording
from neuro2text.corpus.splits import with_splits
from neuro2text.corpus.store import signal_fault
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.progress import progress
from neuro2text.io.tables import has_header

OPEN_RECORDINGS = 4  # kept at a time, for tables whose rows go back and forth between files
FOLDER_RECORDINGS = (".mff", ".ds", ".mefd")
Opener = Callable[[Path, float | None, float | None], Recording]

logger = logging.getLogger(__name__)


def read(source: Path, options: CutOptions | None = None, model_channels: Sequence[str] = ()) -> Source:
    options = options or CutOptions()
    cuts, by_events, open_file = _listed(source)

    @lru_cache(OPEN_RECORDINGS)
    def opened(path: Path, rate: float | None) -> Recording:
        recording = open_file(path, rate or options.rate, options.default_rate)
        if model_channels:
            return recording.matching(model_channels, "the model")
        return recording.pick(options.channels) if options.channels else recording

    if by_events:
        cuts = [
            part for cut in progress(cuts, "events") for part in _by_events(cut, opened(cut.path, cut.rate), options)
        ]
    elif options.events or options.window:
        raise InputError(f"{source}: it lists its own trials, so --event and --window do not apply")
    cuts = with_splits(_named(source, cuts))
    first = opened(cuts[0].path, cuts[0].rate)
    if first.left_out and not options.channels:
        logger.info(
            "Not signals, and left out: %s", ", ".join(first.left_out[:12]) + ", ..." * (len(first.left_out) > 12)
        )
    info = CorpusInfo(
        channels=first.channels, units=(first.unit,) * len(first.channels) * bool(first.unit), source="table"
    )
    files = [source, *(cut.path for cut in cuts), *(cut.audio for cut in cuts if cut.audio)]
    return Source(info, [file for file in dict.fromkeys(files) if file.is_file()], _trials(cuts, opened, first))


def is_trial_table(path: Path) -> bool:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix == ".xlsx" or (suffix in (".csv", ".tsv", ".txt") and has_header(path, COLUMNS["path"]))


def _listed(source: Path) -> tuple[list[Cut], bool, Opener]:
    """Trials or whole recordings, which of the two they are, and how to open their files."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if source.is_dir() and source.suffix not in FOLDER_RECORDINGS:
        from neuro2text.corpus.readers.bids import open_bids_recording, whole_recordings

        return whole_recordings(source), True, open_bids_recording
    if is_trial_table(source):
        return *read_cuts(source), open_recording
    if source.suffix.lower() in (".csv", ".tsv") and has_header(source, ("start", "end", "split", "sentence")):
        raise InputError(f"{source}: a table of trials needs a column named path")
    return [Cut(source)], True, open_recording


def _by_events(whole: Cut, recording: Recording, options: CutOptions) -> list[Cut]:
    spans = event_spans(recording, options)
    if not spans and (options.events or options.window):
        raise InputError(f"{whole.path}: none of its {len(recording.events)} events leaves room for a trial")
    if not spans:
        logger.warning("%s: it has no events to cut at, so it is one unlabelled trial", whole.path)
    return [replace(whole, start=start, end=end, text=text or None) for start, end, text in spans] or [whole]


def _named(source: Path, cuts: Sequence[Cut]) -> list[Cut]:
    """Ids come from the files' names. A file that holds several trials is their block."""
    totals = Counter(cut.path for cut in cuts)
    names = {path: path.stem for path in totals}
    if len(set(names.values())) < len(names):
        root = commonpath([path.absolute() for path in totals])
        names = {path: path.absolute().relative_to(root).as_posix() for path in totals}
    seen, named = Counter[Path](), []
    for cut in cuts:
        name, several = names[cut.path], totals[cut.path] > 1
        numbered = f"{name}_{seen[cut.path]:04d}" if several else name
        named.append(replace(cut, id=cut.id or numbered, block=cut.block or name * several))
        seen[cut.path] += 1
    name, count = Counter(cut.id for cut in named).most_common(1)[0]
    if count > 1:
        raise InputError(f"{source}: id {name} is used {count} times")
    return named


def _trials(
    cuts: Sequence[Cut], opened: Callable[[Path, float | None], Recording], first: Recording
) -> Iterator[Trial]:
    for cut in progress(cuts, "reading", unit="trial"):
        recording = opened(cut.path, cut.rate).matching(first.channels, str(first.path))
        signal = _signal(recording, cut.start, cut.end)
        audio, audio_rate = _audio(cut.audio, cut, recording) if cut.audio else (None, None)
        yield Trial(
            id=cut.id,
            features=signal,
            rate=recording.rate,
            start=cut.start,
            text=cut.text,
            subject=cut.subject,
            session=cut.session,
            block=cut.block,
            condition=cut.condition,
            split=cut.split or "test",
            audio=audio,
            audio_rate=audio_rate,
        )


def _signal(recording: Recording, start: float, end: float | None) -> np.ndarray:
    if (seconds := min(end or np.inf, recording.seconds) - start) > LONGEST_TRIAL:
        raise InputError(
            f"{recording.path}: a trial of {seconds:.0f} s is over the limit of {LONGEST_TRIAL:.0f}; "
            "cut it up with start and end in a table of trials"
        )
    signal = recording.signal(start, end)
    if fault := signal_fault(signal, len(recording.channels)):
        raise InputError(f"{recording.path}{f', the trial from {start:g} s' * (start > 0)}: {fault}")
    return signal


def _audio(path: Path, cut: Cut, recording: Recording) -> tuple[np.ndarray, float]:
    """A sound file nearer the recording's length than the trial's runs beside the recording, and is cut as it is."""
    import soundfile

    with reading(path, "audio"), path.open("rb") as file, soundfile.SoundFile(file) as sound:
        rate, frames = sound.samplerate, -1
        seconds, end = sound.frames / rate, cut.end or recording.seconds
        if abs(seconds - recording.seconds) < abs(seconds - (end - cut.start)) or seconds > end > 2 * (end - cut.start):
            sound.seek(min(round(cut.start * rate), sound.frames))
            frames = round((end - cut.start) * rate)
        samples = sound.read(frames, "float32", always_2d=True).mean(1)
    if not samples.size:
        raise InputError(f"{path}: it has no sound for trial {cut.id}")
    return samples, rate
