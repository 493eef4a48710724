"""Envelopes from the files that users have: audio, arrays, tables and recordings."""

from pathlib import Path

import numpy as np

from neuro2text.corpus.recordings import open_recording
from neuro2text.corpus.recordings.recording import Rate
from neuro2text.errors import InputError, naming, reading
from neuro2text.io.audio import AUDIO_SUFFIXES, audio_pieces
from neuro2text.io.progress import progress
from neuro2text.precoss.front_end import AUDIO_RATE, RATE, band_pieces, speech_envelope

USUAL_NAME = "envelope"
Envelopes = tuple[dict[str, np.ndarray], float]  # by row or channel name, or "" for the only one; and their rate


def read_envelopes(path: Path, name: str | None = None, rate: float | None = None) -> Envelopes:
    """`name` picks an array or a column. `rate` is needed where the file states none."""
    with naming(path):
        if path.suffix.lower() in AUDIO_SUFFIXES:
            pieces = progress(band_pieces(audio_pieces(path, AUDIO_RATE)), "filtering", unit=" pieces")
            return {"": np.concatenate([np.empty(0), *map(speech_envelope, pieces)])}, RATE
        if path.suffix.lower() in (".npy", ".npz"):
            return _from_arrays(path, name, rate)
        recording = open_recording(path, rate)
        if name or USUAL_NAME in map(str.lower, recording.channels):
            recording = recording.pick([name or USUAL_NAME])
        names = recording.channels if len(recording.channels) > 1 else [""]
        return dict(zip(names, recording.signal().T, strict=True)), recording.rate


def _from_arrays(path: Path, name: str | None, rate: float | None) -> Envelopes:
    with reading(path, "NumPy arrays"), path.open("rb") as file:
        loaded = np.load(file)
        arrays = {USUAL_NAME: loaded} if isinstance(loaded, np.ndarray) else loaded
        names = [key for key in arrays if key != "rate"]
        name = name or (names[0] if len(names) == 1 else USUAL_NAME)
        if name not in names:
            raise InputError(f"it has no array {name!r}; choose among {', '.join(names)} with --key")
        rate = Rate(rate, None).of(path, float(arrays["rate"].item()) if "rate" in arrays else None)
        array = arrays[name].squeeze().astype(np.float64, casting="same_kind")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"the shape of {name} is {array.shape}, not (samples,) or (trials, samples)")
    if array.ndim == 1:
        return {"": array}, rate
    rows = array if array.shape[0] <= array.shape[1] else array.T
    return {str(number): row for number, row in enumerate(rows)}, rate
