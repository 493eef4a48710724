import json
import sys

import numpy as np
import pytest
import torch

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError
from neuro2text.io.config import parse_config
from neuro2text.models.config import ModelConfig
from neuro2text.models.dropout import Dropout
from neuro2text.models.model import Model

SIGNAL = np.random.default_rng(0).normal(size=(80, 6)).astype(np.float32)


def test_a_plug_in_is_not_imported_until_the_user_names_it(make_model, plugin, tmp_path, monkeypatch):
    make_model(encoder={"kind": "plugin", "path": plugin, "options": {"width": 4}}).save(tmp_path / "model")
    del sys.modules["own_encoder"]
    for trusted in (None, "other:Encoder"):
        with pytest.raises(InputError, match=f"NEURO2TEXT_TRUST_ENCODER={plugin}"):
            Model.load(tmp_path / "model", trust_encoder=trusted)
    assert "own_encoder" not in sys.modules
    monkeypatch.setenv("NEURO2TEXT_TRUST_ENCODER", plugin)
    assert Model.load(tmp_path / "model").log_probs(SIGNAL, "one").shape == (40, 41)


def test_a_new_session_is_announced_and_lies_nearest_the_latest(make_model, caplog):
    model = make_model()
    one, two, new = (model.log_probs(SIGNAL, session) for session in ("one", "two", "three"))
    assert 0 < np.abs(new - two).mean() < np.abs(new - one).mean()
    assert [record.getMessage()[-13:] for record in caplog.records] == ["session three"]


def test_adding_a_session_changes_no_output_until_it_is_trained(make_model):
    model = make_model()
    before = {session: model.log_probs(SIGNAL, session) for session in ("one", "two", "three")}
    copy = model.with_session("three")
    np.testing.assert_allclose(copy.log_probs(SIGNAL, "three"), before["three"], atol=1e-5)
    copy.network.loss(copy.batch([Trial("a", SIGNAL, 50, text="be", session="three")])).backward()
    torch.optim.Adam(copy.network.input_parameters(), lr=0.1).step()
    changed = [name for name in before if np.abs(copy.log_probs(SIGNAL, name) - before[name]).max() > 1e-4]
    assert (changed, model.sessions) == (["three"], ["one", "two"])


def test_unlabelled_trials_remove_a_new_sessions_offset(make_model):
    def calibrated(signal):
        return make_model().with_session("three", [Trial("a", signal, 50)]).log_probs(signal, "three")

    np.testing.assert_allclose(calibrated(SIGNAL + 30), calibrated(SIGNAL), atol=1e-3)


@pytest.mark.parametrize(
    ("features", "rate", "cause"),
    [(SIGNAL.T, 50, "transposed"), (SIGNAL * np.nan, 50, "nan"), (SIGNAL[:0], 50, "empty"), (SIGNAL, 100, "100 Hz")],
)
def test_unusable_trials_are_named(make_model, features, rate, cause):
    with pytest.raises(InputError, match=f"trial bad: .*{cause}"):
        make_model().trial_log_probs([Trial("good", SIGNAL, 50), Trial("bad", features, rate)])


def test_reordered_channels_are_refused(make_model, tmp_path):
    corpus = write_corpus([Trial("a", SIGNAL, 50)], tmp_path / "corpus", CorpusInfo(channels=tuple("fedcba")))
    with pytest.raises(InputError, match="another order"):
        make_model().trial_log_probs(corpus)


def test_weights_that_do_not_fit_the_config_are_refused(make_model, tmp_path):
    make_model().save(tmp_path / "model")
    spec = json.loads((tmp_path / "model/config.json").read_text())
    (tmp_path / "model/config.json").write_text(json.dumps(spec | {"tokens": spec["tokens"][:-1]}))
    with pytest.raises(InputError, match=r"model\.safetensors.*head\.output\.bias is \(41,\)"):
        Model.load(tmp_path / "model")


@pytest.mark.parametrize(
    "config",
    [
        {"encoder": {"kind": "transformer", "bidirectional": True}},
        {"encoder": {"kind": "gru", "heads": 2}},
        {"encoder": {"path": "os:getcwd"}},
        {"input": {"kind": "day", "width": 3}},
        {"head": {"layers": 3}},
    ],
)
def test_an_option_that_would_do_nothing_is_refused(config):
    with pytest.raises(InputError, match="does not apply"):
        parse_config(ModelConfig, config, "config")


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(101, 999))
    assert ((dropped == 0).float().mean().item(), dropped.mean().item()) == pytest.approx((0.3, 1), abs=0.01)
