"""Trials on disk: a `datasets` folder that is written as a stream and read through a memory map."""

import json
import mmap
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import xxhash

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.trial import Split, Trial
from neuro2text.errors import InputError, reading
from neuro2text.io.config import parse_config
from neuro2text.io.output import check_folder, output_folder, write_json

FORMAT, VERSION = "corpus", 1
DATA_FILE, INFO_FILE, STATE_FILE = "data-00000-of-00001.arrow", "corpus.json", "state.json"
SPLITS: tuple[Split, ...] = get_args(Split)
PLAIN_FIELDS = tuple(field.name for field in fields(Trial) if field.name not in ("features", "audio"))
BATCH_BYTES = 32 << 20  # held in memory while writing
RESIDENT_BYTES = 64 << 20  # read from the map before its pages are handed back


def spread_evenly(count: int, most: int) -> list[int]:
    """At most `most` of the indices below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


class _Store:
    """The mapped file, shared by every selection from one corpus."""

    def __init__(self, path: Path, made_from: Path | None = None) -> None:
        check_folder(path, FORMAT, VERSION)
        with reading(path, "a corpus"), (path / DATA_FILE).open("rb") as file:
            self.info = parse_config(CorpusInfo, json.loads((path / INFO_FILE).read_bytes()), path / INFO_FILE)
            self.fingerprint: str = json.loads((path / STATE_FILE).read_bytes())["_fingerprint"]
            # Mapped here, not by `load_from_disk`, which gives no way to release the pages that were read.
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if self._map[-8:] != b"\xff\xff\xff\xff\0\0\0\0":
                raise ValueError("its data file is cut short")
            self.columns: dict[str, list[Any]] = {name: [] for name in (*PLAIN_FIELDS, "frames")}
            self._rows: list[tuple[pa.Array, pa.Array, int]] = []
            for batch in pa.ipc.open_stream(pa.py_buffer(self._map)):
                batch.validate(full=True)  # checks offsets, so that a damaged file cannot crash a later read
                for name, values in self.columns.items():
                    values += batch[name].to_pylist()
                features = getattr(batch["features"], "storage", batch["features"])
                self._rows += [(features, batch["audio"], row) for row in range(len(batch))]
                self._release()
        self._folder, self.path = path.resolve(), made_from or path.resolve()
        self.columns["phonemes"] = [None if found is None else tuple(found) for found in self.columns["phonemes"]]
        self._resident = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _Store, (self._folder, self.path)

    def _release(self) -> None:
        """Mapped pages count against a job's memory until they are let go; they stay in the system's file cache."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)
        self._resident = 0

    def arrays(self, index: int) -> dict[str, Any]:
        features, audio, row = self._rows[index]
        signal = features[row].values.flatten().to_numpy().reshape(-1, len(self.info.channels)).copy()
        sound = audio[row].values.to_numpy().copy() if audio[row].is_valid else None
        self._resident += signal.nbytes + (0 if sound is None else sound.nbytes)
        if self._resident > RESIDENT_BYTES:
            self._release()
        return {"features": signal, "audio": sound}


class Corpus:
    """A sequence of trials. Selections are views: no signal is read until a trial is asked for."""

    def __init__(self, store: _Store, rows: list[int], splits: list[Split]) -> None:
        self._store, self._rows, self._splits = store, rows, splits
        self.path, self.info = store.path, store.info

    @classmethod
    def open(cls, path: str | Path, made_from: Path | None = None) -> "Corpus":
        """A temporary corpus goes by the `path` of the one that it was `made_from`, which users know."""
        store = _Store(Path(path), made_from)
        return cls(store, list(range(len(store.columns["id"]))), store.columns["split"])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Trial:
        row = self._rows[index]
        plain = {name: self._store.columns[name][row] for name in PLAIN_FIELDS}
        return Trial(**{**plain, "split": self._splits[index], **self._store.arrays(row)})

    def __iter__(self) -> Iterator[Trial]:
        return (self[index] for index in range(len(self)))

    def column(self, name: str) -> list[Any]:
        """One field of every trial; any but `features` and `audio`."""
        return list(self._splits) if name == "split" else [self._store.columns[name][row] for row in self._rows]

    @property
    def frames(self) -> np.ndarray:
        return np.array(self.column("frames"), dtype=np.int64)  # (trials,)

    @property
    def sessions(self) -> list[str]:
        """In the order of their first trials, which readers make the order in time."""
        return list(dict.fromkeys(self.column("session")))

    @property
    def fingerprint(self) -> str:
        """Differs whenever the stored content, the selection or its splits differ."""
        return xxhash.xxh3_64_hexdigest(json.dumps([self._store.fingerprint, self._rows, self._splits]).encode())

    def take(self, indices: Iterable[int]) -> "Corpus":
        chosen = list(indices)
        return Corpus(self._store, [self._rows[index] for index in chosen], [self._splits[index] for index in chosen])

    def spread(self, count: int) -> "Corpus":
        """At most `count` trials, at a fixed stride."""
        return self.take(range(0, len(self), max(-(-len(self) // count), 1)))

    def select(self, split: str | None = None, sessions: Collection[str] | None = None) -> "Corpus":
        if split is not None and split not in SPLITS:
            raise InputError(f"{self.path}: there is no split {split!r}; choose from {', '.join(SPLITS)}")
        wanted = {sessions} if isinstance(sessions, str) else sessions
        return self.take(
            index
            for index, session in enumerate(self.column("session"))
            if split in (None, self._splits[index]) and (wanted is None or session in wanted)
        )

    def with_splits(self, splits: Sequence[Split]) -> "Corpus":
        """The same trials, assigned afresh. The stored corpus does not change."""
        if len(splits) != len(self):
            raise ValueError(f"{len(splits)} splits for {len(self)} trials")
        return Corpus(self._store, self._rows, list(splits))


def write_corpus(trials: Iterable[Trial], path: str | Path, info: CorpusInfo) -> Corpus:
    """Checks and stores the trials, holding only a few at a time."""
    from datasets import DatasetInfo

    features = _dataset_features(len(info.channels))
    digest = xxhash.xxh3_64(info.model_dump_json().encode())
    with output_folder(Path(path), FORMAT, VERSION) as draft:
        with pa.OSFile(str(draft / DATA_FILE), "wb") as file, pa.ipc.new_stream(file, features.arrow_schema) as writer:
            for batch in _batches(_checked(trials, len(info.channels), path)):
                writer.write_batch(_record_batch(batch, features.arrow_schema, digest))
        DatasetInfo(features=features).write_to_directory(str(draft))
        write_json(draft / INFO_FILE, info.model_dump())
        state = {"_data_files": [{"filename": DATA_FILE}], "_fingerprint": digest.hexdigest(), "_split": None}
        unformatted: dict[str, Any] = {
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
        }
        write_json(draft / STATE_FILE, state | unformatted)
    return Corpus.open(path)


def _dataset_features(channels: int) -> Any:
    from datasets import Array2D, Features, List, Value

    numbers = dict.fromkeys(("rate", "start", "audio_rate", "audio_offset"), Value("float64"))
    plain = {name: numbers.get(name, Value("string")) for name in PLAIN_FIELDS}
    arrays = {"features": Array2D((None, channels), "float32"), "audio": List(Value("float32"))}
    return Features(plain | {"phonemes": List(Value("string")), "frames": Value("int64")} | arrays)


def _checked(trials: Iterable[Trial], channels: int, path: object) -> Iterator[Trial]:
    seen: set[str] = set()
    for trial in trials:
        if fault := "another trial has this id" if trial.id in seen else _fault(trial, channels):
            raise InputError(f"trial {trial.id}: {fault}")
        seen.add(trial.id)
        yield trial
    if not seen:
        raise InputError(f"{path}: there are no trials to store")


def _fault(trial: Trial, channels: int) -> str | None:
    if fault := signal_fault(trial.features, channels):
        return fault
    if trial.split not in SPLITS:
        return f"its split is {trial.split!r}; choose from {', '.join(SPLITS)}"
    if not 0 < trial.rate < np.inf:
        return f"its rate is {trial.rate}"
    if trial.audio is not None and (trial.audio.ndim != 1 or not trial.audio_rate):
        return "audio must have one channel, and a rate"
    return None


def signal_fault(signal: np.ndarray, channels: int) -> str | None:
    """Why an array cannot be a trial's features, if it cannot."""
    if signal.size == 0:
        return "it is empty"
    if signal.ndim != 2 or signal.shape[1] != channels:
        hint = "; it looks transposed" if signal.ndim == 2 and signal.shape[0] == channels else ""
        return f"its shape is {signal.shape}, not (frames, {channels}){hint}"
    with np.errstate(over="ignore"):
        finite = np.isfinite(signal.astype(np.float32, copy=False))
    if not finite.all():
        frame, channel = np.argwhere(~finite)[0]
        return f"frame {frame}, channel {channel} is {signal[frame, channel]}"
    return None


def _batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    batch: list[Trial] = []
    size = 0
    for trial in trials:
        batch.append(trial)
        size += trial.features.nbytes + (0 if trial.audio is None else trial.audio.nbytes)
        if size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _record_batch(trials: list[Trial], schema: pa.Schema, digest: xxhash.xxh3_64) -> pa.RecordBatch:
    plain = {name: [getattr(trial, name) for trial in trials] for name in PLAIN_FIELDS}
    plain["frames"] = [len(trial.features) for trial in trials]
    signal = np.concatenate([np.ascontiguousarray(trial.features, dtype=np.float32) for trial in trials])
    audio = [None if trial.audio is None else np.ascontiguousarray(trial.audio, dtype=np.float32) for trial in trials]
    digest.update(json.dumps(plain, default=str).encode())
    for array in (signal, *audio):
        digest.update(b"\0" if array is None else array.data)
    # Built from offsets into one buffer: converting nested arrays value by value is far slower.
    frames = pa.ListArray.from_arrays(np.arange(0, signal.size + 1, signal.shape[1], dtype=np.int32), signal.ravel())
    nested = pa.ListArray.from_arrays(np.cumsum([0, *plain["frames"]], dtype=np.int32), frames)
    features = pa.ExtensionArray.from_storage(schema.field("features").type, nested)
    return pa.RecordBatch.from_pydict(plain | {"features": features, "audio": audio}, schema)
