"""Everything that MNE reads: EDF, BDF, BrainVision, EEGLAB, Neuroscan, FIF and many more."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mne
import numpy as np

from neuro2text.corpus.recordings.recording import Event, Rate, Recording
from neuro2text.errors import InputError

ELECTRICAL = ("eeg", "ecog", "seeg", "dbs", "emg")
OTHER_SIGNALS = ("mag", "grad", "hbo", "hbr", "fnirs_cw_amplitude", "fnirs_od", "csd")
HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}  # the file through which each of these is opened
PROBE_SAMPLES = 2000


def read(path: Path, asked: Rate) -> Recording:
    if (header := path.with_suffix(HEADERS.get(path.suffix.lower(), path.suffix))).exists():
        path = header
    with quietly(path):
        recording = from_raw(path, _open(path))
    asked.of(path, recording.rate)
    return recording


@contextmanager
def quietly(path: Path) -> Iterator[None]:
    """Hides MNE's remarks on headers, except that a file is shorter than its header says."""
    with warnings.catch_warnings(record=True) as remarks, mne.use_log_level("WARNING"):
        warnings.simplefilter("always")
        yield
    if any("does not match the file size" in str(remark.message) for remark in remarks):
        raise InputError(f"{path}: it is cut short: its header counts more records than it holds")


def _open(path: Path) -> mne.io.BaseRaw:
    name = path.name.lower()
    if name.endswith(".cnt"):
        with path.open("rb") as file:
            is_neuroscan = file.read(4) not in (b"RIFF", b"RF64")  # ANT uses the same suffix
        return _neuroscan(path) if is_neuroscan else mne.io.read_raw_ant(path)
    if name.endswith(".raw"):
        return mne.io.read_raw_egi(path)
    if name.removesuffix(".gz").endswith("epo.fif"):
        return _joined(mne.read_epochs(path))
    try:
        return mne.io.read_raw(path)
    except TypeError:  # how MNE says that an EEGLAB file holds epochs
        if not name.endswith(".set"):
            raise
        return _joined(mne.read_epochs_eeglab(path))


def _neuroscan(path: Path) -> mne.io.BaseRaw:
    """The header rarely says how wide a sample is. Read as 16 bits, 32-bit data alternates between two rows."""
    raw = mne.io.read_raw_cnt(path, data_format="int16", recompute_n_samples=path.stat().st_size < 2e9)
    probe = raw.get_data(stop=min(PROBE_SAMPLES, raw.n_times))  # (channels, samples)
    near, far = (np.abs(probe[:, lag:] - probe[:, :-lag]).mean() for lag in (1, 2))
    if near < 1.1 * far:
        return raw
    return mne.io.read_raw_cnt(path, data_format="int32", recompute_n_samples=path.stat().st_size < 2e9)


def _joined(epochs: mne.BaseEpochs) -> mne.io.BaseRaw:
    """Epochs end to end, each marked by its event."""
    raw = mne.io.RawArray(np.concatenate(epochs.get_data(), axis=1), epochs.info)
    seconds, names = len(epochs.times) / raw.info["sfreq"], {code: name for name, code in epochs.event_id.items()}
    texts = [names[code] for code in epochs.events[:, 2]]
    return raw.set_annotations(mne.Annotations(seconds * np.arange(len(texts)), seconds, texts))


def from_raw(path: Path, raw: mne.io.BaseRaw) -> Recording:
    """Electrical channels are in microvolts. No sample is read until it is asked for."""
    kinds = raw.get_channel_types()
    wanted = ELECTRICAL + OTHER_SIGNALS if set(kinds) & {*ELECTRICAL, *OTHER_SIGNALS} else ("misc", "bio")
    picks = [index for index, kind in enumerate(kinds) if kind in wanted]
    scale = np.array([1e6 if kinds[index] in ELECTRICAL else 1 for index in picks])
    return Recording(
        path=path,
        rate=float(raw.info["sfreq"]),
        samples=int(raw.n_times),
        channels=tuple(raw.ch_names[index] for index in picks),
        read=lambda first, last: raw.get_data(picks, first, last, verbose="ERROR").T * scale,
        events=_annotated(raw) or _triggered(raw),
        unit="uV" if (scale > 1).all() else "",
        left_out=tuple(name for name, kind in zip(raw.ch_names, kinds, strict=True) if kind not in wanted),
    )


def _annotated(raw: mne.io.BaseRaw) -> list[Event]:
    return [
        Event(float(note["onset"] - raw.first_time), float(note["duration"]), str(note["description"]))
        for note in raw.annotations
        if not note["description"].lower().startswith(("bad_", "bad ", "edge ", "boundary", "new segment"))
    ]


def _triggered(raw: mne.io.BaseRaw) -> list[Event]:
    if "stim" not in raw.get_channel_types():
        return []
    # BioSemi keeps the amplifier's state above the low 16 bits.
    found = mne.find_events(raw, shortest_event=1, consecutive=True, mask=0xFFFF, verbose="ERROR")
    return [Event(float(sample - raw.first_samp) / raw.info["sfreq"], 0.0, str(code)) for sample, _, code in found]
