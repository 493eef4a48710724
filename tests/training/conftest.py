import numpy as np
import pytest

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import TOKENS

WORDS = ["be", "me", "we", "so", "no", "go"]


@pytest.fixture(scope="session")
def planted_trials():
    """Each phoneme is a fixed pattern in noise, on channels whose scales and daily offsets differ widely."""
    generator = np.random.default_rng(0)
    patterns, scales = generator.normal(size=(len(TOKENS), 16)), 10.0 ** generator.uniform(-4, 4, 16)
    offsets, trials = generator.normal(0, 20, (2, 16)), []
    for index in range(140):
        text = " ".join(generator.choice(WORDS, generator.integers(1, 4)))
        phonemes = english().phonemes(text)
        path = np.repeat([0, *map(TOKENS.index, phonemes), 0], generator.integers(5, 9, len(phonemes) + 2))
        signal = (patterns[path] + generator.normal(size=(len(path), 16)) + offsets[index % 2]) * scales
        split = "train" if index < 100 else "val" if index < 120 else "test"
        labels = {"text": text, "phonemes": phonemes, "session": f"day{index % 2}", "split": split}
        trials.append(Trial(f"trial{index}", signal.astype(np.float32), 50, **labels))
    return trials


@pytest.fixture(scope="session")
def planted(planted_trials, tmp_path_factory):
    return write_corpus(planted_trials, tmp_path_factory.mktemp("planted") / "corpus", CorpusInfo.numbered(16))
