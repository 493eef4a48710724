"""Time and peak memory of `prepare` and `train` on noise in T15's layout: benchmark_corpus.py SCRATCH [GIGABYTES]."""

import os
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

SESSIONS, CHANNELS = 45, 512


def write_release(root: Path, gigabytes: float) -> None:
    generator = np.random.default_rng(0)
    noise = generator.standard_normal((2475, CHANNELS), dtype=np.float32)  # as long as T15's longest trial
    for session in range(SESSIONS):
        (root / f"t15.{session:02d}").mkdir(parents=True)
        with h5py.File(root / f"t15.{session:02d}" / "data_train.hdf5", "w") as file:
            left = gigabytes * 1e9 / SESSIONS
            while left > 0:
                features = noise[: 138 + int(generator.gamma(4, 100))]
                group = file.create_group(f"trial_{len(file):04d}")
                group["input_features"], group.attrs["sentence_label"] = features, "Bring it closer."
                left -= features.nbytes


def measure(*arguments: object) -> None:
    started = time.monotonic()
    process = os.posix_spawn(sys.executable, [sys.executable, "-m", "neuro2text", *map(str, arguments)], os.environ)
    _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed")
    seconds = f"{time.monotonic() - started:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of processor time)"
    print(f"{arguments[0]}: {seconds}, {usage.ru_maxrss / 1e6:.2f} GB at most, mapped pages included")


with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
    folder = Path(name)
    write_release(folder / "release", float(sys.argv[2]) if len(sys.argv) > 2 else 12)
    measure("prepare", "t15", folder / "release", "--out", folder / "corpus")
    measure("train", folder / "corpus", "--out", folder / "model", "--set", "steps=100")
