"""NumPy and MATLAB arrays, time by channel."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.recordings.recording import Rate, Recording
from neuro2text.errors import InputError

SIGNAL_NAMES = ("features", "data", "signal", "eeg", "emg", "ecog", "x", "trial")
RATE_NAMES = ("rate", "fs", "sfreq", "srate", "fsample", "sample_rate", "sampling_rate")
CLOCK_NAMES = ("t", "time", "times", "timestamps")
CHANNEL_NAMES = ("channels", "ch_names", "channel_names", "clab", "label", "labels")


def read(path: Path, asked: Rate) -> Recording:
    variables = dict(_flatten(_load(path)))
    array = _signal(path, variables)
    stated = next((float(np.ravel(variables[name])[0]) for name in RATE_NAMES if name in variables), None)
    listed = (np.ravel(variables[name]) for name in CHANNEL_NAMES if name in variables)
    texts = ([name.strip() for name in names.astype(str)] for names in listed if names.dtype.kind in "US")
    names = next((names for names in texts if len(set(names)) == len(names) in array.shape), [])
    if names and len(names) != array.shape[1]:  # the names settle which way round it is
        array = array.T
    return Recording.of(path, array, asked.of(path, stated), names)


def _load(path: Path) -> Mapping[str, Any]:
    if path.suffix.lower() == ".mat":
        from pymatreader import read_mat

        return read_mat(path)
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):
        return {"data": loaded}
    with loaded:
        return dict(loaded)


def _flatten(variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The fields of MATLAB structs count as variables."""
    for name, value in variables.items():
        yield from _flatten(value) if isinstance(value, dict) else [(name.lower(), value)]


def _signal(path: Path, variables: Mapping[str, Any]) -> np.ndarray:
    if isinstance(variables.get("trial"), list):  # FieldTrip's cells
        raise InputError(f"{path}: it holds {len(variables['trial'])} trials; save each trial on its own")
    arrays = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.ndim and name not in CLOCK_NAMES
    }
    matrices = [name for name, array in arrays.items() if array.ndim > 1]
    names = [name for name in SIGNAL_NAMES if name in (matrices or arrays)][:1] or matrices or list(arrays)
    if len(names) != 1:
        cause = (
            f"it has several arrays ({', '.join(names)}); name the signal data"
            if names
            else "it has no plain array of real numbers"
        )
        raise InputError(f"{path}: {cause}")
    array = arrays[names[0]]
    if array.ndim > 2 and (array := array.squeeze()).ndim > 2:
        raise InputError(f"{path}: its shape is {array.shape}, not (samples, channels); save each trial on its own")
    return array[:, None] if array.ndim == 1 else array
