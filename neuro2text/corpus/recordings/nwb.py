"""Neurodata Without Borders: the largest electrical series is the signal, and the trials table gives the events."""

from pathlib import Path

import h5py
import numpy as np
from pynwb import NWBHDF5IO, NWBFile, TimeSeries
from pynwb.ecephys import ElectricalSeries

from neuro2text.corpus.recordings.channels import TEXT_COLUMNS, is_signal
from neuro2text.corpus.recordings.recording import Event, Rate, Recording, clock_rate
from neuro2text.errors import InputError

LABEL_COLUMNS = (*TEXT_COLUMNS, "stimulus", "condition", "trial_type")


def read(path: Path, asked: Rate) -> Recording:
    with NWBHDF5IO(path, "r") as reader:
        file = reader.read()
        series = _signal(path, file)
        electrical = isinstance(series, ElectricalSeries)
        times = None if series.rate else series.timestamps[:]
        rate = asked.of(path, series.rate if times is None else clock_rate(times))
        dataset, (samples, width) = series.data.name, (*series.data.shape, 1)[:2]
        factors = getattr(series, "channel_conversion", None)
        micro = 1e6 if electrical else 1
        scale, offset = micro * series.conversion * (1 if factors is None else factors[:]), micro * series.offset
        names = _names(series) if electrical else []
        events = []
        for start, stop, text in _trials(file):
            onset = start - series.starting_time if times is None else np.searchsorted(times, start - 0.5 / rate) / rate
            events.append(Event(float(onset), float(stop - start), text))

    def read_samples(first: int, last: int) -> np.ndarray:
        with h5py.File(path) as stored:
            return stored[dataset][first:last].reshape(-1, width) * np.float64(scale) + offset

    channels = tuple(names if len(set(names)) == width else map(str, range(width)))
    return Recording(path, rate, samples, channels, read_samples, events, "uV" if electrical else "")


def _signal(path: Path, file: NWBFile) -> TimeSeries:
    found = [
        series
        for series in file.objects.values()
        if isinstance(series, TimeSeries) and series.data.ndim <= 2 and series.data.dtype.kind in "iuf"
        if isinstance(series, ElectricalSeries) or (is_signal(series.name) and series.name not in file.stimulus)
    ]
    if not found:
        raise InputError(f"{path}: it has no time series")
    return max(found, key=lambda series: (isinstance(series, ElectricalSeries), series.data.size))


def _names(series: ElectricalSeries) -> list[str]:
    table = series.electrodes.table
    column = next((name for name in ("label", "channel_name", "name") if name in table.colnames), None)
    return [str(table[column][int(row)]) for row in series.electrodes.data[:]] if column else []


def _trials(file: NWBFile) -> list[tuple[float, float, str]]:
    if (table := file.trials) is None:
        return []
    column = next((name for name in LABEL_COLUMNS if name in table.colnames), None)
    texts = np.asarray(table[column][:]).astype(str).tolist() if column else [""] * len(table)
    return list(zip(table["start_time"][:], table["stop_time"][:], texts, strict=True))
