"""T12's competitionData (Willett et al. 2023): {train,test,competitionHoldOut}/t12.YYYY.MM.DD.mat."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from neuro2text.corpus.intracortical import RATE, electrode_info, zscore_block
from neuro2text.corpus.readers.source import Source, find_release_files
from neuro2text.corpus.store import SPLITS, signal_fault
from neuro2text.corpus.trial import Split, Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.progress import progress
from neuro2text.text.pronounce import english

# The release's "test" is labelled and serves as validation; the labels of its hold-out are redacted.
FOLDERS: dict[str, Split] = {"train": "train", "test": "val", "competitionHoldOut": "test"}
VARIABLES = ("sentenceText", "blockIdx", "tx1", "spikePow")
COLUMNS = 256
# The baselines read area 6v only, which is the first 128 columns. Area 44 carries little speech.
ARRAYS = ("6v inferior",) * 32 + ("6v superior",) * 64 + ("6v inferior",) * 32


def read(source: Path) -> Source:
    files = find_release_files(
        source, lambda file: file.suffix == ".mat" and file.parent.name in FOLDERS, "train/t12.2022.04.28.mat"
    )
    files.sort(key=lambda file: (file.stem, SPLITS.index(FOLDERS[file.parent.name])))
    with reading(files[0], "a T12 file"):
        simulated = "simulated" in loadmat(files[0], variable_names=["simulated"])
    trials = (trial for file in progress(files, "reading", unit="file") for trial in _read_file(file))
    return Source(electrode_info(ARRAYS, "t12", simulated), files, trials)


def _read_file(path: Path) -> Iterator[Trial]:
    with reading(path, "a T12 file"):
        texts, blocks, signals = _load(path)
    for block in set(blocks):
        members = [index for index, other in enumerate(blocks) if other == block]
        for index, signal in zip(members, zscore_block([signals[index] for index in members]), strict=True):
            signals[index] = signal
    split = FOLDERS[path.parent.name]
    for index, (text, block, signal) in enumerate(zip(texts, blocks, signals, strict=True)):
        yield Trial(
            id=f"{path.stem}_{split}_{index:04d}",
            features=signal,
            rate=RATE,
            text=None if split == "test" else text,
            phonemes=None if split == "test" else english().phonemes(text),
            subject="t12",
            session=path.stem,
            block=block,
            split=split,
        )


def _load(path: Path) -> tuple[list[str], list[str], list[np.ndarray]]:
    contents = loadmat(path, variable_names=VARIABLES)
    if missing := [name for name in VARIABLES if name not in contents]:
        raise InputError(f"{path}: it has no variable {missing[0]}")
    texts, blocks, crossings, power = (contents[name].ravel() for name in VARIABLES)
    if not len(texts) == len(blocks) == len(crossings) == len(power):
        raise InputError(f"{path}: {', '.join(VARIABLES)} differ in their number of trials")
    signals = []
    for index, pair in enumerate(zip(crossings, power, strict=True)):
        for name, cell in zip(VARIABLES[2:], pair, strict=True):
            if fault := signal_fault(cell, COLUMNS):
                raise InputError(f"{path}, {name} of trial {index}: {fault}")
        signals.append(np.concatenate([cell[:, : len(ARRAYS)] for cell in pair], axis=1, dtype=np.float32))
    return ["".join(np.ravel(text)).strip() for text in texts], [str(int(block)) for block in blocks], signals
