"""T15's hdf5_data_final (Card et al. 2024): t15.YYYY.MM.DD/data_{train,val,test}.hdf5."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.intracortical import RATE, electrode_info
from neuro2text.corpus.readers.source import Source, find_release_files
from neuro2text.corpus.store import SPLITS, signal_fault
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.progress import progress
from neuro2text.io.tables import read_table
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import TOKENS

FILES = {f"data_{split}.hdf5": split for split in SPLITS}
ARRAYS = tuple(array for array in ("ventral 6v", "area 4", "55b", "dorsal 6v") for _ in range(64))
BLOCK_TABLE = "t15_copyTaskData_description.csv"  # names each block's sentence corpus; downloaded separately

Conditions = dict[tuple[str, str], str]  # by session and block


def read(source: Path) -> Source:
    files = find_release_files(source, lambda file: file.name in FILES, "t15.2023.08.11/data_train.hdf5")
    files.sort(key=lambda file: (file.parent.name, SPLITS.index(FILES[file.name])))
    tables = [folder / BLOCK_TABLE for folder in files[0].parents[1:4] if (folder / BLOCK_TABLE).is_file()][:1]
    conditions = {
        ("t15." + row["date"].replace("-", "."), row["block_number"]): row["corpus"]
        for table in tables
        for row in read_table(table, ["date", "block_number", "corpus"])
    }
    info = _info(files)
    trials = (
        trial
        for file in progress(files, "reading", unit="file")
        for trial in _read_file(file, len(info.channels), conditions)
    )
    return Source(info, files + tables, trials)


def _info(files: list[Path]) -> CorpusInfo:
    """The release's own channels, or numbered ones where another recording borrows its layout."""
    for path in files:
        with reading(path, "a T15 file"), h5py.File(path) as file:
            for group in file.values():
                shape, simulated = group["input_features"].shape, "simulated" in file.attrs
                if 2 * len(ARRAYS) in shape:
                    return electrode_info(ARRAYS, "t15", simulated)
                return CorpusInfo(channels=tuple(map(str, range(shape[-1]))), source="t15", simulated=simulated)
    raise InputError(f"{files[0]}: there are no trials in it")


def _read_file(path: Path, channels: int, conditions: Conditions) -> Iterator[Trial]:
    session, split = path.parent.name, FILES[path.name]
    with reading(path, "a T15 file"), h5py.File(path) as file:
        for name in sorted(file, key=lambda name: (len(name), name)):
            group = file[name]
            features, text = group["input_features"][()], _text(group)
            if fault := signal_fault(features, channels):
                raise InputError(f"{path}, {name}: {fault}")
            block = str(group.attrs.get("block_num", ""))
            yield Trial(
                id=f"{session}_{split}_{name.removeprefix('trial_')}",
                features=features,
                rate=RATE,
                text=text,
                phonemes=_phonemes(group, text, f"{path}, {name}"),
                subject="t15",
                session=session,
                block=block,
                condition=conditions.get((session, block), ""),
                split=split,
            )


def _text(group: h5py.Group) -> str | None:
    if (label := group.attrs.get("sentence_label")) is not None:
        return (label.decode() if isinstance(label, bytes) else str(label)).strip()
    if "transcription" in group:
        return "".join(map(chr, group["transcription"][()])).partition("\0")[0].strip()
    return None


def _phonemes(group: h5py.Group, text: str | None, where: str) -> tuple[str, ...] | None:
    if "seq_class_ids" not in group:
        return None if text is None else english().phonemes(text)
    labels = np.trim_zeros(group["seq_class_ids"][()][: group.attrs.get("seq_len")], "b")
    if bad := [label for label in labels if not 0 < label < len(TOKENS)]:
        raise InputError(f"{where}: seq_class_ids holds {bad[0]}, but phonemes run from 1 to {len(TOKENS) - 1}")
    return tuple(TOKENS[label] for label in labels)
