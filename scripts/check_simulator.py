"""Prints the simulator's statistics beside those of the two real trials in $NEURO2TEXT_SAMPLES."""

import os
import sys
from pathlib import Path

import numpy as np

from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.sessions import simulate_blocks
from neuro2text.corpus.simulator.statistics import trial_statistics
from neuro2text.io.config import load_config

FRAMES = 550  # about the length of the real trials, since several statistics depend on it

folder = Path(os.environ["NEURO2TEXT_SAMPLES"]) / "intracortical"
real = [trial_statistics(np.load(folder / f"{name}_trial.npz")["features"]) for name in ("t12", "t15")]
block = next(simulate_blocks(load_config(SimulatorConfig, None, sys.argv[1:])))
signal = np.concatenate([trial.features for trial in block.trials()])
simulated = [trial_statistics(signal[start : start + FRAMES]) for start in range(0, len(signal) - FRAMES, FRAMES)]
print("| | T12, real | T15, real | simulated |\n|---|---|---|---|")
for name in real[0]:
    print(f"| {name} | {real[0][name]:.3f} | {real[1][name]:.3f} | {np.mean([one[name] for one in simulated]):.3f} |")
