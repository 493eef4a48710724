"""Opening a lab's recordings. Each module reads one family of files, and imports its library only then."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from neuro2text.corpus.recordings.channels import is_signal
from neuro2text.corpus.recordings.recording import MOST_CHANNELS, Event, Rate, Recording
from neuro2text.corpus.trial import RAW_RATE
from neuro2text.errors import InputError, reading

__all__ = ["Event", "Recording", "open_recording"]

MODULES = {
    **dict.fromkeys((".npy", ".npz", ".mat"), "arrays"),
    **dict.fromkeys((".csv", ".tsv", ".txt"), "delimited"),
    ".xdf": "xdf",
    ".xdfz": "xdf",
    ".nwb": "nwb",
}


def open_recording(path: str | Path, rate: float | None = None, default_rate: float | None = None) -> Recording:
    """Opens an array, a CSV, XDF, NWB, or anything that MNE reads. A file that states no rate needs one of the two."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    read: Callable[[Path, Rate], Recording]
    read = import_module(f"{__name__}.{MODULES.get(suffix, 'mne_files')}").read
    with reading(path, "a recording"):
        return signals_only(read(path, Rate(rate, default_rate)))


def signals_only(recording: Recording) -> Recording:
    path, samples, channels = recording.path, recording.samples, len(recording.channels)
    if not samples:
        raise InputError(f"{path}: it is empty")
    if recording.rate > RAW_RATE:
        transposed = channels > (samples if recording.seconds < 0.3 else 2 * samples)
    else:  # binned spikes often have more channels than frames
        transposed = channels > 512 and recording.seconds < 0.3
    if transposed:
        raise InputError(
            f"{path}: {samples} samples of {channels} channels looks transposed; save it as time by channel"
        )
    if channels > MOST_CHANNELS:
        raise InputError(f"{path}: it has {channels:,} channels; the limit is {MOST_CHANNELS:,}")
    kept = [index for index, name in enumerate(recording.channels) if is_signal(name)]
    if not kept:
        raise InputError(f"{path}: none of its columns is a signal")
    return recording if len(kept) == channels else recording.take(kept)
