import pytest
import torch

from neuro2text.models.config import ModelSpec
from neuro2text.models.model import Model
from neuro2text.text.tokens import TOKENS

PLUGIN = """
from torch import nn

class Pointwise(nn.Module):
    lookahead = 0

    def __init__(self, inputs, width):
        super().__init__()
        self.width, self.linear = width, nn.Linear(inputs, width)

    def forward(self, patches, lengths):
        return self.linear(patches).tanh()
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "own_encoder.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    return "own_encoder:Pointwise"


@pytest.fixture
def make_model(plugin):
    """A small model in which every weight is random, so that no path is hidden behind a zero."""

    def make(tokens=TOKENS, **sections):
        config = {
            "input": {"width": 5, "per_session": True},
            "patch": {"size": 4, "stride": 2},
            "encoder": {"width": 8, "layers": 2, "dropout": 0.1, "lookahead": 3},
        }
        torch.manual_seed(0)
        spec = {"rate": 50, "channels": list("abcdef"), "sessions": ["one", "two"], "tokens": tokens}
        model = Model(ModelSpec.model_validate(spec | {"model": config | sections}))
        with torch.no_grad():
            for parameter in model.network.parameters():
                parameter += 0.2 * torch.randn_like(parameter)
        return model

    return make
