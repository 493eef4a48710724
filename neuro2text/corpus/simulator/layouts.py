"""Simulated blocks written as a corpus, or in the layout of a public release."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import h5py
import numpy as np
from scipy.io import savemat

from neuro2text.corpus.intracortical import electrode_info
from neuro2text.corpus.readers import t12, t15
from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.sessions import Block, simulate_blocks
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.trial import Split
from neuro2text.errors import InputError
from neuro2text.io.output import output_folder
from neuro2text.text.tokens import TOKENS

ARRAY_ELECTRODES = 64
LABEL_LENGTH = 500  # T15 pads its labels to this
T12_SURVIVING = 0.5  # of the crossings at one threshold, the share that also crosses the next


def array_names(electrodes: int) -> list[str]:
    return [f"array {electrode // ARRAY_ELECTRODES + 1}" for electrode in range(electrodes)]


def simulate_corpus(config: SimulatorConfig, path: str | Path) -> Corpus:
    """Every split is labelled, the test split too."""
    trials = (trial for block in simulate_blocks(config) for trial in block.trials())
    return write_corpus(trials, path, electrode_info(array_names(config.electrodes), "simulator", simulated=True))


def simulate_release(config: SimulatorConfig, path: Path, layout: str) -> None:
    """As in the real `t12` and `t15` releases, the test split has no labels. Each file is marked as simulated."""
    write, electrodes = {"t12": (_write_t12, t12.COLUMNS), "t15": (_write_t15, len(t15.ARRAYS))}[layout]
    if "electrodes" in config.model_fields_set and config.electrodes != electrodes:
        raise InputError(f"electrodes: the {layout} layout always has {electrodes}; leave this setting out")
    blocks = simulate_blocks(config.model_copy(update={"electrodes": electrodes}))
    with output_folder(path, "simulated release", 1) as draft:
        for (day, split), group in groupby(blocks, lambda block: (block.day, block.split)):
            write(draft, day, split, group)


def _write_t15(root: Path, day: str, split: Split, blocks: Iterator[Block]) -> None:
    folder = root / "hdf5_data_final" / f"t15.{day}"
    folder.mkdir(parents=True, exist_ok=True)
    numbered = ((block, *item) for block in blocks for item in enumerate(block.trials("t15")))
    with h5py.File(folder / f"data_{split}.hdf5", "w") as file:
        file.attrs["simulated"] = True
        for counter, (block, number, trial) in enumerate(numbered):
            group = file.create_group(f"trial_{counter:04d}")
            group["input_features"] = trial.features
            group.attrs.update(
                n_time_steps=len(trial.features), block_num=block.number, trial_num=number, session=trial.session
            )
            if split != "test" and trial.text and trial.phonemes:
                group["seq_class_ids"] = _padded([TOKENS.index(token) for token in trial.phonemes])
                group["transcription"] = _padded([ord(character) for character in trial.text])
                group.attrs.update(seq_len=len(trial.phonemes), sentence_label=trial.text)


def _padded(codes: list[int]) -> np.ndarray:
    return np.array(codes + [0] * max(LABEL_LENGTH - len(codes), 1), dtype=np.int32)


def _write_t12(root: Path, day: str, split: Split, blocks: Iterator[Block]) -> None:
    folder = root / "competitionData" / next(name for name, meaning in t12.FOLDERS.items() if meaning == split)
    folder.mkdir(parents=True, exist_ok=True)
    texts, numbers, crossings, power = [], [], [], []
    for block in blocks:
        texts += ["held out"] * len(block.texts) if split == "test" else block.texts
        numbers += [block.number] * len(block.texts)
        crossings += [signal.astype(np.uint8) for signal in block.crossings]
        power += block.power
    variables = {
        "simulated": 1,
        "sentenceText": texts,
        "blockIdx": np.array(numbers)[:, None],
        "spikePow": _cells(power),
    }
    generator = np.random.default_rng(0)
    for threshold in range(1, 5):
        variables[f"tx{threshold}"] = _cells(crossings)
        crossings = [generator.binomial(signal, T12_SURVIVING).astype(np.uint8) for signal in crossings]
    savemat(folder / f"t12.{day}.mat", variables)


def _cells(signals: list[np.ndarray]) -> np.ndarray:
    """A MATLAB cell array, (1, trials)."""
    return np.fromiter(signals, dtype=object, count=len(signals))[None]
