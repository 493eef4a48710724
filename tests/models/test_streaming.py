"""A model fed in chunks gives what it gives offline."""

from itertools import cycle

import numpy as np
import pytest

from neuro2text import InputError
from neuro2text.models.stream import ModelStream

SIZE = {"width": 8, "layers": 2, "dropout": 0.1}
ATTENDING = {"window": 3}  # short, so that the cache has to forget
VOICE = {"decoder": SIZE | {"lookahead": 1}}
VARIANTS = {
    "gru": {"encoder": SIZE | {"kind": "gru"}},
    "lstm": {"encoder": SIZE | {"kind": "lstm"}},
    **{
        f"{kind}-{attention}": {"encoder": SIZE | ATTENDING | {"kind": kind, "attention": attention}}
        for kind, attention in zip(
            ("gru", "lstm") * 3, ("input", "middle", "output", *["recurrence"] * 2), strict=False
        )
    },
    **{
        f"{kind}-{lookahead}": {"encoder": SIZE | {"kind": kind, "lookahead": lookahead} | options}
        for kind, options in (("conv", {}), ("transformer", ATTENDING), ("conformer", ATTENDING))
        for lookahead in (0, 3)
    },
    "plugin": {"encoder": {"kind": "plugin", "path": "peeking:Peeking"}},
    "front-end": {"front_end": {"blocks": 2, "width": 7}, "smoothing": {"taps": 6}, "head": {"kind": "diphone"}},
    "labs": {
        "input": {"kind": "day"},
        "normalise": False,
        "smoothing": {"pad": False},
        "patch": {"size": 7, "stride": 2, "pad": False},
        "encoder": SIZE | {"kind": "gru"},
    },
}
PEEKING = """
from torch import nn

class Peeking(nn.Module):
    lookahead, width = 2, 8

    def __init__(self, inputs):
        super().__init__()
        self.conv, self.rnn = nn.Conv1d(inputs, 8, 5, padding=2), nn.RNN(8, 8, batch_first=True)

    def forward(self, patches, lengths):
        return self.rnn(self.conv(patches.mT).mT)[0]
"""


@pytest.fixture(params=VARIANTS)
def model(request, make_model, tmp_path):
    (tmp_path / "peeking.py").write_text(PEEKING)
    return make_model(**VARIANTS[request.param], regression=VOICE)


def test_every_chunking_gives_the_offline_posteriors_and_mel(model):
    generator = np.random.default_rng(0)
    drawn = [generator.integers(13, size=count).tolist() for count in range(3, 9)]
    for sizes, session in zip([[1], [2] * 14 + [0], *drawn], cycle(["one", "two", "new"])):
        signal = generator.normal(size=(sum(sizes), 6)).astype(np.float32)
        stream, chunks = ModelStream(model, session, mel=True), np.split(signal, np.cumsum(sizes)[:-1])
        log_probs, mel, _ = zip(*(stream.push(chunk, last=chunk is chunks[-1]) for chunk in chunks), strict=True)
        np.testing.assert_allclose(np.vstack(log_probs), model.log_probs(signal, session), atol=1e-4)
        np.testing.assert_allclose(np.vstack(mel), model.mel(signal, session), atol=1e-3)


def test_a_frame_comes_out_as_soon_as_its_lookahead_is_in(model):
    stream, stride = ModelStream(model, "one"), model.network.stride
    given = np.cumsum([len(stream.push(np.ones((1, 6))).log_probs) for _ in range(50)])
    assert given.tolist() == [max(frames - model.network.lookahead, 0) // stride for frames in range(1, 51)]


def test_a_lookahead_without_bound_is_refused(make_model):
    both_ways = SIZE | {"kind": "gru", "bidirectional": True}
    with pytest.raises(InputError, match="bidirectional encoder"):
        ModelStream(make_model(encoder=both_ways))
    with pytest.raises(InputError, match="mel decoder is bidirectional"):
        ModelStream(make_model(regression={"decoder": both_ways}), mel=True)
