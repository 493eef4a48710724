"""DTU's single-speaker EEG (Fuglsang et al.) as exporl/vlaai prepares it: an .npz file a listener."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neuro2text.corpus.readers.scalp import scalp_info
from neuro2text.corpus.readers.source import Source, files_below
from neuro2text.corpus.store import signal_fault
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError, reading

ARRAYS = ("eeg", "envelope", "rate")


def read(source: Path) -> Source:
    if not (files := [file for file in files_below(source, "*.npz") if _is_listener(file)]):
        raise InputError(f"{source}: found no files like S01.npz here, with the arrays {', '.join(ARRAYS)}")
    channels = _load(files[0])[0].shape[2]
    info = scalp_info([str(number) for number in range(channels)], "dtu", files[0])
    trials = (trial for file in files for trial in _read_listener(file, channels))
    return Source(info.model_copy(update={"units": ()}), files, trials)


def _is_listener(path: Path) -> bool:
    with reading(path, "NumPy arrays"), np.load(path) as arrays:
        return "eeg" in arrays


def _load(path: Path) -> tuple[np.ndarray, np.ndarray, float]:
    with reading(path, "a listener's arrays"), np.load(path) as arrays:
        eeg, envelope, rate = (arrays[name].astype(np.float32) for name in ARRAYS)
        envelope, hertz = envelope.squeeze(), float(rate.item())
    if eeg.ndim != 3 or envelope.shape != eeg.shape[1:2]:
        wanted = "(repeats, samples, channels) and (samples,)"
        raise InputError(f"{path}: eeg is {eeg.shape} and envelope is {envelope.shape}, not {wanted}")
    if not np.isfinite(envelope).all():
        raise InputError(f"{path}: its envelope holds NaN or infinity")
    return eeg, envelope, hertz


def _read_listener(path: Path, channels: int) -> Iterator[Trial]:
    """A trial is one repeat of the stimulus, and its audio is the envelope."""
    eeg, envelope, rate = _load(path)
    for repeat, features in enumerate(eeg, 1):
        if fault := signal_fault(features, channels):
            raise InputError(f"{path}, repeat {repeat}: {fault}")
        yield Trial(
            id=f"{path.stem}_{repeat:02d}",
            features=features,
            rate=rate,
            subject=path.stem,
            session=path.stem,
            block=str(repeat),
            condition="heard",
            audio=envelope,
            audio_rate=rate,
        )
