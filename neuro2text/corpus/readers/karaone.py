"""KaraOne (Zhao and Rudzicz 2015): a folder a person, with a continuous recording, epoch_inds.mat and kinect_data."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from pymatreader import read_mat

from neuro2text.corpus.readers.scalp import AUDIO_RATE, scalp_info
from neuro2text.corpus.readers.source import Source, files_below
from neuro2text.corpus.recordings import open_recording
from neuro2text.corpus.trial import Split, Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.audio import read_audio
from neuro2text.io.progress import progress
from neuro2text.io.text_files import read_text
from neuro2text.text.tokens import SIL

SPANS_FILE, AUDIO_FOLDER = "epoch_inds.mat", "kinect_data"
FEATURE_FILES = ("all_features_simple.mat", "all_features_ICA.mat")
NOT_SCALP = ("M1", "M2", "VEO", "HEO", "EKG", "EMG", "TRIGGER")
PHONES = {
    "/iy/": "IY",
    "/uw/": "UW",
    "/piy/": "P IY",
    "/tiy/": "T IY",
    "/diy/": "D IY",
    "/m/": "M",
    "/n/": "N",
    "pat": "P AE T",
    "pot": "P AA T",
    "knew": "N UW",
    "gnaw": "N AO",
}
VAL_FROM, TEST_FROM = 0.7, 0.8  # shares of a sitting, which has no runs

logger = logging.getLogger(__name__)


def read(source: Path) -> Source:
    folders = [path.parent for path in files_below(source, SPANS_FILE)]
    if not folders:
        packed = "; unpack the .tar.bz2 archives first" * bool(files_below(source, "*.tar.bz2"))
        raise InputError(f"{source}: found no files like MM05/{SPANS_FILE} here{packed}")
    folders.sort(key=lambda folder: folder.name)
    for first, second in pairwise(folders):
        if first.name == second.name:
            raise InputError(f"{source}: {first.name} is in both {first.parent} and {second.parent}; remove one")
    recordings = {folder: _recording_file(folder) for folder in folders}
    names = open_recording(recordings[folders[0]]).channels
    channels = [name.upper().replace("Z", "z").replace("FP", "Fp") for name in names if name.upper() not in NOT_SCALP]
    files = [
        file
        for folder in folders
        for file in (recordings[folder], folder / SPANS_FILE, *_label_files(folder), *files_below(folder, "*.wav"))
    ]
    trials = (
        trial
        for folder in progress(folders, "reading", unit="person")
        for trial in _read_person(folder, recordings[folder], channels)
    )
    return Source(scalp_info(channels, "karaone", files[0]), files, trials)


def _recording_file(folder: Path) -> Path:
    """The raw recording, or else the authors' processed copy. Of several, the longest: the others are false starts."""
    if not (found := files_below(folder, "*.cnt") or files_below(folder, "*.set")):
        raise InputError(f"{folder}: there is no .cnt or .set recording in it")
    return max(found, key=lambda path: path.stat().st_size)


def _label_files(folder: Path) -> list[Path]:
    """Each holds the order that was shown. NAME.txt, the order that was planned, can differ from it."""
    texts = [folder / AUDIO_FOLDER / name for name in ("labels.txt", f"{folder.name}_p.txt")]
    return [path for path in (*texts, *(folder / name for name in FEATURE_FILES)) if path.is_file()]


def _prompts(folder: Path, trials: int) -> list[str]:
    faults = []
    for path in _label_files(folder):
        with reading(path, "KaraOne's prompts"):
            found = read_mat(path)["all_features"]["prompts"] if path.suffix == ".mat" else read_text(path).split()
        prompts = [prompt.strip().lower() for prompt in found]
        if unknown := [prompt for prompt in prompts if prompt not in PHONES]:
            raise InputError(f"{path}: {unknown[0]!r} is not one of KaraOne's prompts")
        if len(prompts) == trials:
            return prompts
        faults.append(f"{path}: it has {len(prompts)} prompts, and {SPANS_FILE} has {trials} trials")
    raise InputError(faults[0] if faults else f"{folder}: there is no {AUDIO_FOLDER}/labels.txt in it")


def _spans(cells: list[np.ndarray]) -> np.ndarray:
    """(spans, 2) in time order, without repeats or empty cells. MATLAB counts from 1, and includes the end."""
    pairs = np.concatenate([np.ravel(cell) for cell in cells]).astype(np.int64).reshape(-1, 2)
    return np.unique(pairs[pairs[:, 1] > pairs[:, 0]], axis=0) - [1, 0]


def _phases(path: Path) -> list[dict[str, np.ndarray]]:
    """Each trial's spans by condition, as first sample and end.

    `speaking_inds` interleaves cues and overt speech, and some files shift or repeat its entries. So a span belongs
    where it lies: a trial runs rest, cue, imagery, speech.
    """
    with reading(path, "KaraOne's epoch indices"):
        stored = read_mat(path)
        rests, imagined, others = (_spans(stored[f"{name}_inds"]) for name in ("clearing", "thinking", "speaking"))
    middles, rest_middles, other_middles = imagined.mean(1), rests.mean(1), others.mean(1)
    bounds = np.r_[-np.inf, middles, np.inf]
    trials = []
    for span, before, middle, after in zip(imagined, bounds, middles, bounds[2:], strict=False):
        rest = rests[(rest_middles > before) & (rest_middles < middle)][-1:]
        # Without a rest to part them, the last span before the imagery may be the previous trial's speech.
        opening = rest.mean() if len(rest) else (before + middle) / 2
        closing = min(rest_middles[(rest_middles > middle) & (rest_middles < after)], default=(middle + after) / 2)
        heard = others[(other_middles > opening) & (other_middles < span[0])][-1:]
        overt = others[(other_middles > span[1]) & (other_middles < closing)][:1]
        found = {"rest": rest, "heard": heard, "imagined": span[None], "overt": overt}
        trials.append({condition: spans[0] for condition, spans in found.items() if len(spans)})
    return trials


def _read_person(folder: Path, recording_file: Path, channels: list[str]) -> Iterator[Trial]:
    recording, phases = open_recording(recording_file).pick(channels), _phases(folder / SPANS_FILE)
    if incomplete := sum(len(spans) < 4 for spans in phases):
        logger.warning("%s: %d of %d trials lack a phase", folder / SPANS_FILE, incomplete, len(phases))
    for number, (prompt, spans) in enumerate(zip(_prompts(folder, len(phases)), phases, strict=True)):
        # The spoken word is also the target of its trial's cue and imagery, which have no recording of their own.
        clip = folder / AUDIO_FOLDER / f"{number}.wav"
        audio = read_audio(clip, AUDIO_RATE) if clip.is_file() else None
        share = number / len(phases)
        split: Split = "test" if share >= TEST_FROM else "val" if share >= VAL_FROM else "train"
        for condition, span in spans.items():
            start, end = span.clip(min=0) / recording.rate
            speech = condition != "rest"
            yield Trial(
                id=f"{folder.name}_{number:03d}_{condition}",
                features=recording.signal(start, end),
                rate=recording.rate,
                start=start,
                text=prompt if speech else None,
                phonemes=(*PHONES[prompt].split(), SIL) if speech else None,
                subject=folder.name,
                session=folder.name,
                condition=condition,
                split=split,
                audio=audio if speech else None,
                audio_rate=AUDIO_RATE if speech and audio is not None else None,
            )
