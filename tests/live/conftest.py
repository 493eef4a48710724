import numpy as np
import pytest
import torch

from neuro2text import Decoder, Model
from neuro2text.lm.build import build_lm
from neuro2text.lm.config import LmConfig
from neuro2text.models.config import ModelSpec
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import TOKENS

TEXT = [f"{who} {does} {what}" for who in ("i", "we") for does in ("want", "need") for what in ("water", "two books")]


@pytest.fixture(scope="session")
def make_reader():
    """Makes a model with one channel for each token, which reads the loudest one every 40 ms."""

    def make(tokens=TOKENS, **sections):
        width = len(tokens)
        config = {
            "input": {"width": width, "per_session": True},
            "patch": {"size": 2, "stride": 2},
            "encoder": {"width": width, "layers": 1, "dropout": 0, "lookahead": 2},
            "regression": {"decoder": {"width": 8, "layers": 1, "lookahead": 1}},
        }
        torch.manual_seed(0)
        spec = {"rate": 50, "channels": [f"c{index}" for index in range(width)], "sessions": ["day"], "tokens": tokens}
        model = Model(ModelSpec.model_validate(spec | {"simulated": True, "model": config | sections}))
        network, eye = model.network, torch.eye(width)
        with torch.no_grad():
            network.input_layer.weight[:] = eye
            network.encoder.embedding[0].weight[:] = eye.repeat(1, 2)
            network.head.output.weight[:], network.head.output.bias[:] = 10 / width**0.5 * eye, 0
        return model

    return make


@pytest.fixture(scope="session")
def folder(tmp_path_factory, make_reader):
    folder = tmp_path_factory.mktemp("live")
    (folder / "text.txt").write_text("\n".join(TEXT))
    build_lm([folder / "text.txt"], folder / "lm", LmConfig(order=3))
    make_reader().save(folder / "model")
    return folder


@pytest.fixture(scope="session")
def model(folder):
    return Model.load(folder / "model")


@pytest.fixture(scope="session")
def decoder(folder):
    return Decoder.load(folder / "lm")


@pytest.fixture(scope="session")
def say():
    """Makes the signal of a sentence, or of a list of tokens, with `rest` seconds after it."""

    def make(said, rest=0.2, noise=0.1, tokens=TOKENS):
        labels = english().phonemes(said) if isinstance(said, str) else said
        path = [number for label in labels for number in (0, tokens.index(label))] + [0] * round(25 * rest)
        clean = 3 * np.eye(len(tokens))[np.repeat(path, 2)]
        return (clean + noise * np.random.default_rng(0).normal(size=clean.shape)).astype(np.float32)

    return make
