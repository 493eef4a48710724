"""What every encoder, front end and head must do."""

import numpy as np
import pytest
import torch

from neuro2text.corpus.trial import Trial
from neuro2text.models.model import Model

SIZE = {"width": 8, "layers": 2, "dropout": 0.1}
VARIANTS = (
    {
        f"{kind}-{attention}{'-bidirectional' * both}": {
            "encoder": SIZE | {"kind": kind, "attention": attention, "bidirectional": both}
        }
        for kind in ("gru", "lstm")
        for attention in ("none", "input", "middle", "output", "recurrence")
        for both in (False, True)
    }
    | {
        f"{kind}-{lookahead}": {"encoder": SIZE | {"kind": kind, "lookahead": lookahead}}
        for kind in ("conv", "transformer", "conformer")
        for lookahead in (0, 3)
    }
    | {
        "plugin": {"encoder": {"kind": "plugin", "path": "own_encoder:Pointwise", "options": {"width": 8}}},
        "front-end": {"front_end": {"blocks": 2, "width": 7}},
        "no-input-layer": {"input": {"kind": "none"}, "smoothing": {"taps": 6}},
        "labs": {
            "input": {"kind": "day", "dropout": 0.2},
            "normalise": False,
            "smoothing": {"pad": False},
            "patch": {"size": 6, "stride": 2, "pad": False},
            "encoder": SIZE | {"kind": "gru"},
        },
        "diphone": {"head": {"kind": "diphone"}},
        "intermediate": {"head": {"intermediate": 0.3}},
        "attention": {"head": {"kind": "attention"}},
    }
)


@pytest.fixture(params=VARIANTS)
def model(request, make_model):
    return make_model(**VARIANTS[request.param])


def trials_of(*lengths):
    generator = np.random.default_rng(0)
    signals = [generator.normal(size=(frames, 6)).astype(np.float32) for frames in lengths]
    sessions = ("one", "two", "new")
    return [Trial(str(i), x, 50, phonemes=("B", "IY"), session=sessions[i % 3]) for i, x in enumerate(signals)]


def test_batched_equals_single_at_the_stated_lengths(model):
    trials = trials_of(61, 1, 17, 40, 3)
    lengths = model.network.output_lengths(torch.tensor([61, 1, 17, 40, 3]))
    for trial, batched, length in zip(trials, model.trial_log_probs(trials), lengths, strict=True):
        assert batched.shape == (length, 41)
        np.testing.assert_allclose(np.exp(batched).sum(1), 1, atol=1e-5)
        np.testing.assert_allclose(batched, model.log_probs(trial.features, trial.session), atol=1e-4)
    assert model.trial_tokens(trials) == [model.trial_tokens([trial])[0] for trial in trials]


def test_the_content_of_padding_changes_nothing(model):
    batch = model.batch(trials_of(61, 33))
    before = model.network.loss(batch)
    batch.signal[1, 33:] = 5
    assert model.network.loss(batch).item() == pytest.approx(before.item(), abs=1e-5)


def test_an_output_depends_on_exactly_the_stated_lookahead(model):
    batch, frame = model.batch(trials_of(100)), 6
    batch.signal.requires_grad_()
    logits, _ = model.network(batch)
    (gradient,) = torch.autograd.grad(logits[0, frame].square().sum(), batch.signal)
    reach = int(gradient[0].abs().sum(1).nonzero().max()) + 1 - (frame + 1) * model.network.stride
    assert reach > 20 if model.network.lookahead is None else reach == model.network.lookahead


def test_every_weight_is_trained(model):
    model.network.train().loss(model.batch(trials_of(61, 50))).backward()
    assert [name for name, value in model.network.named_parameters() if not value.grad.abs().sum() > 0] == []
    assert model.network.input_parameters()


def test_a_saved_model_gives_the_same_output(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, trials = Model.load(tmp_path / "model", trust_encoder="own_encoder:Pointwise"), trials_of(30, 31, 32)
    assert (loaded.spec, loaded.frame_seconds) == (model.spec, model.frame_seconds)
    np.testing.assert_array_equal(np.vstack(loaded.trial_log_probs(trials)), np.vstack(model.trial_log_probs(trials)))
