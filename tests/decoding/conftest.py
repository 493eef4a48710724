import numpy as np
import pytest

from neuro2text.lm.build import build_lm
from neuro2text.lm.config import LmConfig
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import TOKENS

SENTENCES = [
    f"{who} {does} {what}"
    for who in ("i", "we", "you", "they")
    for does in ("want", "need", "see", "like", "bring")
    for what in ("some water", "the red cup", "two books", "my glasses", "a warm coat")
]


@pytest.fixture(scope="session")
def sentences():
    return SENTENCES


@pytest.fixture(scope="session")
def lm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm")
    (folder / "text.txt").write_text("\n".join(SENTENCES))
    build_lm([folder / "text.txt"], folder / "lm", LmConfig(order=3))
    return folder / "lm"


@pytest.fixture(scope="session")
def spoken():
    """Makes CTC output for a sentence or phonemes: each token for one frame, then a blank."""

    def make(said, noise=0.0, seed=0):
        phonemes = english().phonemes(said) if isinstance(said, str) else said
        path = [number for token in phonemes for number in (TOKENS.index(token), 0)]
        logits = 10 * np.eye(len(TOKENS))[path] + noise * np.random.default_rng(seed).normal(
            size=(len(path), len(TOKENS))
        )
        return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)

    return make
