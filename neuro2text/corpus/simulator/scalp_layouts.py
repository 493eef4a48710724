"""Simulated EEG, written as the files of FEIS, KaraOne and Track 3."""

import struct
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
from openpyxl import Workbook
from pyarrow import csv
from scipy.io import savemat

from neuro2text.corpus.readers import feis, karaone, track3
from neuro2text.corpus.readers.scalp import AUDIO_RATE, SIMULATED
from neuro2text.corpus.simulator.scalp import Person, ScalpConfig, sound
from neuro2text.errors import InputError
from neuro2text.io.audio import write_wav
from neuro2text.io.output import output_folder
from neuro2text.io.progress import progress
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import SIL

FEIS_REPEATS, KARAONE_REPEATS, TRACK3_REPEATS = 10, 12, 80
FEIS_STARTS = {"stimuli": 5, "articulators": 10, "thinking": 11, "speaking": 16, "resting": 21}  # seconds
KARAONE_RATE = 1000
KARAONE_CHANNELS = """FP1 FPZ FP2 AF3 AF4 F7 F5 F3 F1 FZ F2 F4 F6 F8 FT7 FC5 FC3 FC1 FCZ FC2 FC4 FC6 FT8 T7 C5 C3 C1 CZ
C2 C4 C6 T8 M1 TP7 CP5 CP3 CP1 CPZ CP2 CP4 CP6 TP8 M2 P7 P5 P3 P1 PZ P2 P4 P6 P8 PO7 PO5 PO3 POZ PO4 PO6 PO8 CB1 O1 OZ
O2 CB2 VEO HEO EKG EMG Trigger"""
STEP_MICROVOLTS = 0.03  # of a Neuroscan sample
TRACK3_RATE, TRACK3_SAMPLES = 256, {"fixation": 128, "imagined": 512, "rest": 155}
TRACK3_CHANNELS = """Fp1 Fp2 F7 F3 Fz F4 F8 FC5 FC1 FC2 FC6 T7 C3 Cz C4 T8 TP9 CP5 CP1 CP2 CP6 TP10 P7 P3 Pz P4 P8 PO9
O1 Oz O2 PO10 AF7 AF3 AF4 AF8 F5 F1 F2 F6 FT9 FT7 FC3 FC4 FT8 FT10 C5 C1 C2 C6 TP7 CP3 CPz CP4 TP8 P5 P1 P2 P6 PO7 PO3
POz PO4 PO8"""


def simulate_scalp_release(config: ScalpConfig, path: Path, layout: str) -> None:
    if layout == "feis" and (config.repeats or 0) > FEIS_REPEATS:
        raise InputError(f"repeats: the feis layout has room for {FEIS_REPEATS}")
    if layout == "track3" and "seconds" in config.model_fields_set:
        raise InputError("seconds: the track3 layout's trials have a fixed length; leave this setting out")
    with output_folder(path, SIMULATED, 1) as draft:
        {"feis": _write_feis, "karaone": _write_karaone, "track3": _write_track3}[layout](config, draft)


def _numbers(config: ScalpConfig) -> Iterable[int]:
    return progress(range(1, config.people + 1), "simulating", unit="person")


def _order(prompts: Sequence[str], repeats: int, generator: np.random.Generator) -> list[str]:
    """Each prompt once, in random order, and so on."""
    return [prompts[place] for _ in range(repeats) for place in generator.permutation(len(prompts))]


def _write_feis(config: ScalpConfig, root: Path) -> None:
    """Everyone has the same order, as in the release. Fewer repeats are spread over its three runs."""
    labels = _order(list(feis.PHONES), FEIS_REPEATS, np.random.default_rng(config.seed))
    rounds = np.linspace(0, FEIS_REPEATS - 1, config.repeats or FEIS_REPEATS).round()
    epochs = [epoch for epoch in range(len(labels)) if epoch // len(feis.PHONES) in rounds]
    runs = np.searchsorted(feis.RUN_STARTS, epochs, "right")
    for number in _numbers(config):
        name, person = f"{number:02d}", Person(config, number, feis.CHANNELS, feis.RATE)
        tables: dict[str, list[pa.Table]] = {stage: [] for stage in FEIS_STARTS}
        for epoch, new_run in zip(epochs, np.diff(runs, prepend=0) > 0, strict=True):
            person.next_trial(new_run)
            for stage, start in FEIS_STARTS.items():
                samples = round(feis.RATE * (1 if stage == "articulators" else config.seconds))
                signal = 4200 + person.phase(feis.CONDITIONS[stage], [feis.PHONES[labels[epoch]]], samples)
                times = epoch * feis.TRIAL_SECONDS + start + np.arange(samples) / feis.RATE
                words = {"Label": labels[epoch], "Stage": stage, "Flag": ""}
                columns = {feis.TIME: times, "Epoch": pa.repeat(epoch, samples)}
                columns |= zip(feis.CHANNELS, signal.T, strict=True)
                tables[stage].append(pa.table(columns | {key: pa.repeat(word, samples) for key, word in words.items()}))
        (folder := root / "data_eeg" / name).mkdir(parents=True)
        for stage, parts in tables.items():
            with (
                zipfile.ZipFile(folder / f"{stage}.zip", "w") as archive,
                archive.open(f"{stage}.csv", "w") as file,
            ):
                options = csv.WriteOptions(quoting_style="none", quoting_header="none")
                csv.write_csv(pa.concat_tables(parts), file, options)
        for label, phone in feis.PHONES.items() if name not in feis.VOICES else ():
            write_wav(root / "data_wav" / name / "wavs" / f"{label}.wav", sound([phone]), AUDIO_RATE)


def _write_karaone(config: ScalpConfig, root: Path) -> None:
    channels = KARAONE_CHANNELS.split()
    short = min(config.seconds, 2)
    seconds = {"rest": config.seconds, "heard": short, "fixation": short, "imagined": config.seconds, "overt": short}
    stored_in = {"rest": "clearing", "heard": "speaking", "imagined": "thinking", "overt": "speaking"}
    sounds = {prompt: sound(phones.split()) for prompt, phones in karaone.PHONES.items()}
    for number in _numbers(config):
        name, person = f"MM{number:02d}", Person(config, number, channels, KARAONE_RATE)
        folder = root / "p" / "spoclab" / "users" / "szhao" / "EEG" / "data" / name
        prompts = _order(list(karaone.PHONES), config.repeats or KARAONE_REPEATS, person.generator)
        spans: dict[str, list[list[int]]] = {kind: [] for kind in stored_in.values()}
        pieces, position = [], 0
        for trial, prompt in enumerate(prompts):
            person.next_trial(trial == 0)
            for condition, length in seconds.items():
                samples = round(KARAONE_RATE * length * person.generator.uniform(0.95, 1))
                signal = person.phase(condition, karaone.PHONES[prompt].split(), samples)
                pieces.append((signal / STEP_MICROVOLTS).round().astype("<i4", order="C"))
                if condition in stored_in:
                    spans[stored_in[condition]].append([position + 1, position + samples])
                position += samples
            write_wav(folder / karaone.AUDIO_FOLDER / f"{trial}.wav", sounds[prompt], AUDIO_RATE)
        (folder / karaone.AUDIO_FOLDER / "labels.txt").write_text("\n".join(prompts) + "\n")
        cells = {f"{kind}_inds": np.fromiter(map(np.array, pairs), object)[None] for kind, pairs in spans.items()}
        savemat(folder / karaone.SPANS_FILE, cells)
        _write_neuroscan(folder / f"Acquisition {number} Data.cnt", pieces, channels)


def _write_neuroscan(path: Path, pieces: list[np.ndarray], channels: Sequence[str]) -> None:
    """A 900-byte header, 75 bytes a channel, 32-bit samples, and an empty table of events."""
    header, samples = bytearray(900 + 75 * len(channels)), sum(map(len, pieces))
    struct.pack_into("12s", header, 0, b"Version 3.0")
    struct.pack_into("10s12s", header, 225, b"01/01/15", b"12:00:00")
    struct.pack_into("<H4xH", header, 370, len(channels), KARAONE_RATE)
    struct.pack_into("<i18xi", header, 864, samples, len(header) + 4 * samples * len(channels))
    for place, name in enumerate(channels):
        position = 10 + 5 * (place % 9), 10 + 5 * (place // 9)
        struct.pack_into("<10s9x2f32xf8xf", header, 900 + 75 * place, name.encode(), *position, 204.8, STEP_MICROVOLTS)
    with path.open("wb") as file:
        file.writelines([header, *(piece.data for piece in pieces), struct.pack("<Bll", 2, 0, 0)])


def _write_track3(config: ScalpConfig, root: Path) -> None:
    channels, repeats = TRACK3_CHANNELS.split(), config.repeats or TRACK3_REPEATS
    held_out, root = max(repeats // 8, 1), root / "Track#3 Imagined speech classification"
    times = 1000 * (np.arange(sum(TRACK3_SAMPLES.values())) - TRACK3_SAMPLES["fixation"]) / TRACK3_RATE
    book = Workbook()
    answers = book.create_sheet(track3.SHEET)
    for number in _numbers(config):
        person = Person(config, number, channels, TRACK3_RATE)
        for folder, (split, variable) in track3.SETS.items():
            words = _order(track3.WORDS, repeats - 2 * held_out if split == "train" else held_out, person.generator)
            trials = []
            for place, word in enumerate(words):
                person.next_trial(place == 0)
                phonemes = [phoneme for phoneme in english().phonemes(word) if phoneme != SIL]
                trials.append(np.vstack([person.phase(name, phonemes, n) for name, n in TRACK3_SAMPLES.items()]))
            x, labels = np.stack(trials, 2).astype(float), [track3.WORDS.index(word) for word in words]
            (path := root / folder / f"Data_Sample{number:02d}.mat").parent.mkdir(parents=True, exist_ok=True)
            if split == "test":
                _write_matlab_hdf5(
                    path, variable, {"fs": np.array([[TRACK3_RATE]]), "t": times[None], "x": x}, channels
                )
                for row, label in enumerate(labels, track3.FIRST_ANSWER_ROW):
                    answers.cell(row, 2 * number + 1, label + 1)
            else:
                about = {"clab": np.array(channels, object), "fs": TRACK3_RATE, "title": "simulated", "t": times}
                savemat(path, {variable: about | {"x": x, "y": np.eye(len(track3.WORDS))[labels].T}})
    book.save(root / "Test set" / track3.ANSWERS)


def _write_matlab_hdf5(path: Path, variable: str, arrays: dict[str, np.ndarray], channels: Sequence[str]) -> None:
    """As MATLAB 7.3 stores a struct: arrays transposed, and strings as references to their character codes."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[f"{variable}/{name}"] = array.T
        codes = [file.create_dataset(f"#refs#/{name}", data=np.array([[*name.encode()]], "u2").T) for name in channels]
        file.create_dataset(f"{variable}/clab", data=[[each.ref] for each in codes], dtype=h5py.ref_dtype)
    with path.open("r+b") as start:
        start.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
