import itertools

import numpy as np
import pytest
from scipy.signal import lfilter

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial

RATE, CHANNELS = 128, ("AF3", "F3", "FC5", "T7")


@pytest.fixture
def toy_corpus(tmp_path):
    """Makes a corpus of coloured noise on a large offset, with one trial for each dict of fields.

    `tone=(hertz, gain of each channel)` plants a rhythm, and `gain` scales the trial.
    """
    numbers = itertools.count()

    def make(rows, seconds=1.0, rate=RATE, channels=CHANNELS):
        generator, trials = np.random.default_rng(0), []
        for index, row in enumerate(map(dict, rows)):
            time = np.arange(round(row.pop("seconds", seconds) * rate)) / rate
            signal = lfilter([1], [1, -0.7], generator.standard_normal((len(time), len(channels))), axis=0)
            hertz, gains = row.pop("tone", (0, 0))
            signal += np.sin(2 * np.pi * (hertz * time + generator.random()))[:, None] * gains
            signal = row.pop("gain", 1) * signal + row.pop("offset", 4200)
            trials.append(Trial(str(index), signal.astype(np.float32), rate, **{"start": index * seconds, **row}))
        return write_corpus(trials, tmp_path / f"corpus{next(numbers)}", CorpusInfo(channels=channels, simulated=True))

    return make
