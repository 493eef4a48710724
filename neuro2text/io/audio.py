"""Sound files, and changes of sample rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from neuro2text.errors import InputError, reading
from neuro2text.io.output import output_file

AUDIO_SUFFIXES = (".flac", ".wav", ".ogg", ".mp3")
PIECE_SAMPLES = 1 << 18


def resample(samples: np.ndarray, rate: float, new_rate: float) -> np.ndarray:
    samples = np.ascontiguousarray(samples, np.float32)
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    # `open` says what is wrong with a path. Reading through it would need callbacks, which swallow Ctrl-C.
    with reading(path, "audio"), path.open("rb"), soundfile.SoundFile(path) as file:
        if not file.frames:
            raise InputError(f"{path}: this audio is empty")
        yield file


def _mono(file: soundfile.SoundFile, samples: int = -1) -> np.ndarray:
    mono = file.read(samples, "float32", always_2d=True).mean(1)
    if not np.isfinite(mono).all():
        raise InputError(f"{file.name}: this audio holds NaN or infinity")
    return mono


def audio_seconds(path: Path) -> float:
    with _opened(path) as file:
        return file.frames / file.samplerate


def read_audio(path: Path, rate: float) -> np.ndarray:
    """(samples,) float32 at `rate`; several channels are averaged."""
    with _opened(path) as file:
        return resample(_mono(file), file.samplerate, rate)


def audio_pieces(path: Path, rate: float) -> Iterator[np.ndarray]:
    """As `read_audio`, some seconds at a time."""
    with _opened(path) as file:
        stream = soxr.ResampleStream(file.samplerate, rate, 1)
        size = -1 if file.format == "MP3" else PIECE_SAMPLES  # libsndfile garbles an MP3 that is read in pieces
        while len(piece := _mono(file, size)):
            yield stream.resample_chunk(piece)
        yield stream.resample_chunk(piece, last=True)


def write_wav(path: Path, samples: np.ndarray, rate: int, comment: str = "") -> None:
    """16-bit mono. Audio that would clip is turned down."""
    with output_file(path) as draft, soundfile.SoundFile(draft, "w", rate, 1, "PCM_16", format="WAV") as file:
        if comment:
            file.comment = comment
        file.write(samples / max(float(np.abs(samples).max(initial=0)), 1))
