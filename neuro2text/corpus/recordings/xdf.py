"""XDF, as LabRecorder writes it: one stream is the signal, and marker streams give the events."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from neuro2text.corpus.recordings.recording import Event, Rate, Recording
from neuro2text.errors import InputError

SIGNAL_TYPES = ("eeg", "ecog", "seeg", "ieeg", "emg", "exg", "meg")
Stream = dict[str, Any]


def read(path: Path, asked: Rate) -> Recording:
    streams = [stream for stream in pyxdf.load_xdf(path, verbose=False)[0] if len(stream["time_stamps"])]
    markers = [stream for stream in streams if _field(stream, "channel_format") == "string" or not _rate(stream)]
    signals = [stream for stream in streams if not any(stream is other for other in markers)]
    if not signals:
        raise InputError(f"{path}: it has no stream with a steady rate")
    signal = max(signals, key=lambda one: (_field(one, "type").lower() in SIGNAL_TYPES, one["time_series"].shape[1]))
    rate, times = asked.of(path, _rate(signal)), signal["time_stamps"]
    # An event goes to its nearest sample, because the amplifier's clock drifts from its nominal rate.
    events = [
        Event(float(np.searchsorted(times, time - 0.5 / rate)) / rate, 0.0, _text(values[0]))
        for stream in markers
        for time, values in zip(stream["time_stamps"], stream["time_series"], strict=True)
        if times[0] - 0.5 / rate <= time <= times[-1]
    ]
    return replace(Recording.of(path, signal["time_series"], rate, _names(signal)), events=sorted(events))


def _field(stream: Stream, name: str) -> str:
    return (stream["info"].get(name) or [""])[0] or ""


def _rate(stream: Stream) -> float:
    return float(_field(stream, "nominal_srate") or 0)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _names(stream: Stream) -> list[str]:
    try:
        names = [channel["label"][0] for channel in stream["info"]["desc"][0]["channels"][0]["channel"]]
    except (TypeError, KeyError, IndexError):  # every level of the description is optional
        return []
    return names if all(names) and len(set(names)) == stream["time_series"].shape[1] else []
