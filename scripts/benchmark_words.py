"""Word accuracy of the default model on simulated speech EMG, beside log power over time with logistic regression.

Both train on one day and are tested on another.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import signal as dsp
from sklearn.linear_model import LogisticRegression

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.simulator.word_emg import WordEmg, simulate_day
from neuro2text.corpus.store import write_corpus
from neuro2text.models.calibration import calibrated
from neuro2text.training.classifier import train_classifier
from neuro2text.training.config import TrainConfig

KINDS = {
    "spoken": WordEmg(),
    "silent": WordEmg(strength=1.2, movement=3, mains=60, swallows=0.4),
    "faint": WordEmg(onset=(1.7, 2.4), strength=0.4, movement=8, swallows=0.3),
    "on cue": WordEmg(onset=(2, 2.1), movement=0, swallows=0, strength=2.5, gain_change=0.2),
    "repeated": WordEmg(onset=(0.3, 1), repeats=3, strength=2, variability=0.25),
    "restless": WordEmg(onset=(1.5, 2.5), swallows=3, variability=0.25, strength=2),
    "faulty": WordEmg(onset=(1.5, 2.5), faults=0.15),
    "remounted": WordEmg(onset=(1.5, 2.5), gain_change=0.8, noise_change=0.6, placement_change=0.35, hum=300, mains=60),
}


def baseline(train, test, config):
    """The best of eight variants, chosen on the test day itself: four bin counts, each with either day's z-scores."""
    sections = dsp.butter(4, 20, "highpass", fs=config.rate, output="sos")
    notches = [dsp.tf2sos(*dsp.iirnotch(config.mains * harmonic, 10, config.rate)) for harmonic in (1, 2)]
    signals = np.stack([trial.features for trial in train + test]).astype(float)
    power = dsp.sosfiltfilt(np.concatenate([sections, *notches]), signals, axis=1)[:, 75:-75] ** 2
    scores = []
    for bins in (3, 6, 12, 24):
        features = np.log(np.concatenate([part.mean(1) for part in np.array_split(power, bins, axis=1)], axis=1))
        seen, unseen = features[: len(train)], features[len(train) :]
        model = LogisticRegression(C=0.1, max_iter=500)
        model.fit((seen - seen.mean(0)) / seen.std(0), [trial.text for trial in train])
        for day in (seen, unseen):
            scores.append(model.score((unseen - day.mean(0)) / day.std(0), [trial.text for trial in test]))
    return 100 * max(scores)


def accuracy(guesses, trials):
    return 100 * np.mean([guess == trial.text for guess, trial in zip(guesses, trials, strict=True)])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
parser.add_argument("--trials", type=int, nargs=2, default=(400, 150), metavar=("TRAIN", "TEST"))
parser.add_argument("--seed", type=int, default=100)
options = parser.parse_args()

print("| kind | baseline | default | each trial alone | training, processor seconds |\n|---|---|---|---|---|")
for name in options.kinds:
    config = replace(KINDS[name], seed=options.seed + list(KINDS).index(name))
    train, test = (list(simulate_day(config, day, count)) for day, count in enumerate(options.trials))
    with tempfile.TemporaryDirectory() as folder:
        corpus = write_corpus(train, Path(folder, "corpus"), CorpusInfo.numbered(config.channels))
        started = time.process_time()
        model = train_classifier(corpus, Path(folder, "model"), TrainConfig())
        seconds = time.process_time() - started
    together, alone = calibrated(model, test, type(model).transcribe), model.transcribe(test)
    figures = baseline(train, test, config), accuracy(together, test), accuracy(alone, test), seconds
    print(f"| {name} |", " | ".join(f"{figure:.0f}" for figure in figures), "|", flush=True)
