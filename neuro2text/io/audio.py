"""Sound files, and changes of sample rate."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from neuro2text.errors import InputError, reading
from neuro2text.io.output import output_file

AUDIO_SUFFIXES = (".flac", ".wav", ".ogg", ".mp3")


def resample(samples: np.ndarray, rate: float, new_rate: float) -> np.ndarray:
    samples = np.ascontiguousarray(samples, np.float32)
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def read_audio(path: Path, rate: float) -> np.ndarray:
    """(samples,) float32 at `rate`; several channels are averaged."""
    # `open` says what is wrong with a path. Reading through it would need callbacks, which swallow Ctrl-C.
    with reading(path, "audio"), path.open("rb"):
        samples, stored_rate = soundfile.read(path, dtype="float32", always_2d=True)
    if not samples.size or not np.isfinite(samples).all():
        raise InputError(f"{path}: this audio is empty or holds NaN")
    return resample(samples.mean(1), stored_rate, rate)


def write_wav(path: Path, samples: np.ndarray, rate: int, comment: str = "") -> None:
    """16-bit mono. Audio that would clip is turned down."""
    with output_file(path) as draft, soundfile.SoundFile(draft, "w", rate, 1, "PCM_16", format="WAV") as file:
        if comment:
            file.comment = comment
        file.write(samples / max(float(np.abs(samples).max(initial=0)), 1))
