"""Telling signals from the markers, labels and clocks beside them, which would give the answer away."""

import re

import numpy as np

from neuro2text.corpus.trial import RAW_RATE

TEXT_COLUMNS = (
    "text",
    "sentence",
    "transcript",
    "transcription",
    "utterance",
    "word",
    "phrase",
    "prompt",
    "label",
    "labels",
)
_MARKERS = "marker|mark|mrk|event|stim|stimulus|sti|trigger|trig|trg|status|cue|class|target|code|annotation"
_OTHERS = (
    "time|timestamp|stamp|clock|date|index|idx|sample|counter|count|packet|package|id|unnamed|rate|"
    "epoch|trial|stage|phase|flag|subject|session|block|run|condition|split|response|button|"
    "battery|interpolated|quality|cq|rawcq|impedance|validation|fw|sync|digital|analog|other|not used|"
    "acc|accel|accelerometer|gyro[xyz]?|gyroscope|magnetometer|audio|mic|microphone|photo|photodiode|diode"
)
_MARKER_NAME = re.compile(rf"\b({_MARKERS}|{'|'.join(TEXT_COLUMNS)})s?\b|marker|trigger|label|\bstim")
_OTHER_NAME = re.compile(rf"\b({_OTHERS})s?\b|timestamp|battery")
_EMOTIV_STREAM = re.compile(r"(eq|pow|mot|pm|mc|fe)[._][a-z]", re.IGNORECASE)
FEWEST_SAMPLES = 50  # to judge a column by its values
MARKER_CHANGES = 0.02  # share of the samples at which a marker changes, at most
# Shares of the columns. Amplifiers add many idle ones, but among binned features those are quiet neurons' counts.
BUSY_RAW_COLUMNS, BUSY_BINNED_COLUMNS = 1 / 4, 2 / 3


def words_of(name: str) -> str:
    """`EEG.MarkerValue_1` becomes `eeg marker value`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def is_marker(name: str) -> bool:
    return bool(_MARKER_NAME.search(words_of(name)))


def is_signal(name: str) -> bool:
    if name.strip().lower() in ("", "t", "ts", "y") or _EMOTIV_STREAM.match(name):
        return False
    return not is_marker(name) and not _OTHER_NAME.search(words_of(name))


def marker_columns(signal: np.ndarray, rate: float) -> np.ndarray:
    """Which columns hold whole numbers that hardly ever change, beside enough that always do."""
    changes = (signal[1:] != signal[:-1]).sum(0) / max(len(signal) - 1, 1)
    markers = changes < MARKER_CHANGES
    enough = BUSY_RAW_COLUMNS if rate > RAW_RATE else BUSY_BINNED_COLUMNS
    if len(signal) < FEWEST_SAMPLES or (changes > 0.8).mean() < enough:
        return np.zeros_like(markers)
    still = signal[:, markers]
    markers[markers] = ((still == still.round()) & np.isfinite(still)).all(0)
    return markers
