"""Track 3 of the BCI Competition 2020: {Training,Validation,Test} set/Data_SampleNN.mat, and the answer sheet."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from openpyxl import load_workbook
from scipy.io import loadmat

from neuro2text.corpus.readers.scalp import scalp_info
from neuro2text.corpus.readers.source import Source, files_below, release_root
from neuro2text.corpus.store import SPLITS, signal_fault
from neuro2text.corpus.trial import Split, Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.progress import progress
from neuro2text.text.pronounce import english

SETS: dict[str, tuple[Split, str]] = {
    "Training set": ("train", "epo_train"),
    "Validation set": ("val", "epo_validation"),
    "Test set": ("test", "epo_test"),
}
WORDS = ("hello", "help me", "stop", "thank you", "yes")
ANSWERS, SHEET, FIRST_ANSWER_ROW = "Track3_Answer Sheet_Test.xlsx", "Track3", 4
# In ms. The stretch before the imagery keeps its label: whatever is decoded from it comes from how the set was made.
PHASES = {"fixation": (-500, 0), "imagined": (0, 2000)}

logger = logging.getLogger(__name__)


def read(source: Path) -> Source:
    files = [file for file in files_below(source, "Data_Sample*.mat") if file.parent.name in SETS and _subject(file)]
    if not files:
        raise InputError(f"{source}: found no files like Training set/Data_Sample01.mat here; unpack the download")
    # The competition's other tracks name their files alike, and lie beside this one.
    files = [file for file in files if "#3" in file.parents[1].name] or files
    root = release_root(source, files)
    files.sort(key=lambda file: (_subject(file), SPLITS.index(SETS[file.parent.name][0])))
    sheets = [path for path in [root / "Test set" / ANSWERS] if path.is_file()]
    if not sheets and any(file.parent.name == "Test set" for file in files):
        logger.warning("%s is missing, so the test trials have no labels", root / "Test set" / ANSWERS)
    channels = _load(files[0])["clab"]
    trials = (trial for file in progress(files, "reading", unit="file") for trial in _read_file(file, channels, sheets))
    return Source(scalp_info(channels, "track3", files[0]), files + sheets, trials)


def _subject(file: Path) -> str:
    found = re.fullmatch(r"Data_Sample(\d+)", file.stem)
    return found[1] if found else ""


def _load(path: Path) -> dict[str, Any]:
    """`x` is (samples, channels, trials). The test files are HDF5, which holds every array transposed."""
    variable = SETS[path.parent.name][1]
    with reading(path, "a Track 3 file"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                epochs = {name: file[variable][name][()].T for name in ("x", "t", "fs")}
                names = [file[reference][()].ravel() for reference in file[variable]["clab"][()].ravel()]
                epochs["clab"] = ["".join(map(chr, codes)) for codes in names]
        else:
            epochs = loadmat(path, variable_names=[variable], simplify_cells=True)[variable]
        times, channels = np.ravel(epochs["t"]), [str(name).strip() for name in epochs["clab"]]
        if epochs["x"].ndim != 3 or epochs["x"].shape[:2] != (len(times), len(channels)):
            raise InputError(f"{path}: x is {epochs['x'].shape}, not ({len(times)}, {len(channels)}, trials)")
        return epochs | {"t": times, "clab": channels, "fs": float(np.ravel(epochs["fs"])[0])}


def _answers(sheet: Path, subject: int, trials: int) -> list[str]:
    column, last = 2 * subject + 1, FIRST_ANSWER_ROW + trials - 1  # both count from 1
    with reading(sheet, "the answer sheet"):
        table = load_workbook(sheet, data_only=True)[SHEET]
    cells = [table.cell(row, column) for row in range(FIRST_ANSWER_ROW, last + 1)]
    classes = {str(number): word for number, word in enumerate(WORDS, 1)}
    if bad := [cell for cell in cells if str(cell.value).strip() not in classes]:
        raise InputError(f"{sheet}, cell {bad[0].coordinate}: {bad[0].value!r} is not a class from 1 to {len(WORDS)}")
    return [classes[str(cell.value).strip()] for cell in cells]


def _read_file(path: Path, channels: list[str], sheets: list[Path]) -> Iterator[Trial]:
    epochs, subject, split = _load(path), _subject(path), SETS[path.parent.name][0]
    if epochs["clab"] != channels:
        raise InputError(f"{path}: its channels differ from those of the first file")
    samples, _, count = epochs["x"].shape
    one_hot = np.asarray(epochs.get("y", ()))
    texts: list[Any] = [None] * count
    if split != "test":
        if one_hot.shape != (len(WORDS), count) or (one_hot.sum(0) != 1).any():
            raise InputError(f"{path}: y is not one-hot with the shape ({len(WORDS)}, {count})")
        texts = [WORDS[label] for label in one_hot.argmax(0)]
    elif sheets:
        texts = _answers(sheets[0], int(subject), count)
    for number, text in enumerate(texts):
        for condition, (first, end) in PHASES.items():
            kept = np.flatnonzero((epochs["t"] >= first) & (epochs["t"] < end))
            features = epochs["x"][kept, :, number]
            if fault := signal_fault(features, len(channels)):
                raise InputError(f"{path}, trial {number + 1}: {fault}")
            yield Trial(
                id=f"{subject}_{split}_{number:03d}_{condition}",
                features=features.astype(np.float32),
                rate=epochs["fs"],
                start=(number * samples + int(kept[0])) / epochs["fs"],  # the release has no clock: laid end to end
                text=text,
                phonemes=None if text is None else english().phonemes(text),
                subject=subject,
                session=subject,
                block=split,
                condition=condition,
                split=split,
            )
