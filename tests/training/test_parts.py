from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.io.config import load_config
from neuro2text.models.config import ModelSpec
from neuro2text.models.model import Model
from neuro2text.text.tokens import TOKENS
from neuro2text.training.augment import Augmenter
from neuro2text.training.config import AugmentConfig, OptimiserConfig, TrainConfig
from neuro2text.training.examples import Examples
from neuro2text.training.first_weights import fit_projection
from neuro2text.training.muon import Muon
from neuro2text.training.optimiser import learning_rate
from neuro2text.training.sizing import fill_sizes


def test_noise_has_the_stated_size_and_is_fresh_each_time():
    torch.manual_seed(0)
    augmenter = Augmenter(AugmentConfig(noise=0.8, offset=0.2))
    first, second = (augmenter.add_noise(torch.zeros(8, 1000, 128)) for _ in range(2))
    assert (first.std(1).mean().item(), first.mean(1).std().item()) == pytest.approx((0.8, 0.2), abs=0.015)
    assert abs(np.corrcoef(first.flatten(), second.flatten())[0, 1]) < 0.02


def test_changed_timing_keeps_order_and_room_for_the_labels():
    torch.manual_seed(0)
    lengths, shortest = torch.tensor([100, 60, 2]), torch.tensor([10, 59, 2])
    ramp = torch.arange(100.0).repeat(3, 1)[..., None]
    seen = set()
    for _ in range(50):
        signal, changed, _ = Augmenter(AugmentConfig(stretch=0.5, masks=0)).change_timing(ramp, lengths, shortest)
        assert (changed >= shortest).all()
        for row, length, before in zip(signal[..., 0], changed, lengths, strict=True):
            assert (row[:length].diff() >= 0).all() and before - 5 <= row[length - 1] < before
        seen.add(int(changed[0]))
    assert min(seen) < 75 and max(seen) > 130


def test_the_published_masks_hide_about_half_of_a_trial():
    torch.manual_seed(0)
    masking = AugmentConfig(stretch=0, warp=0, shift=0, masks=20, mask_share=0.075)
    lengths = torch.full((200,), 400)
    signal, *_ = Augmenter(masking).change_timing(torch.ones(200, 400, 1), lengths, lengths)
    assert signal.mean().item() == pytest.approx((1 - 0.075 / 2) ** 20, abs=0.02)


def test_the_t15_schedule_warms_up_and_falls_by_a_cosine():
    config = OptimiserConfig(lr=0.005, warmup_steps=1000, hold=0, decay="cosine", final_lr_share=0.02)
    rates = [learning_rate(config, step, 121_000) for step in (499, 1000, 61_000, 121_000)]
    assert rates == pytest.approx([0.0025, 0.005, 0.00255, 0.0001])


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_muon_moves_as_pytorchs_does_and_resumes(shape):
    torch.manual_seed(0)
    weight, bias = torch.randn(shape), torch.randn(5)
    ours, theirs = ([torch.nn.Parameter(one.clone()) for one in (weight, bias)] for _ in range(2))
    groups = [{"params": ours[:1], "orthogonal": True}, {"params": ours[1:], "orthogonal": False}]
    rates, state = {"lr": 0.01, "weight_decay": 0.3}, None
    peers = [
        torch.optim.Muon(theirs[:1], momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw", **rates),
        torch.optim.AdamW(theirs[1:], **rates),
    ]
    for _ in range(4):
        optimiser = Muon([dict(group) for group in groups], fused=True, **rates)
        optimiser.load_state_dict(state or optimiser.state_dict())
        for mine, peers_own in zip(ours, theirs, strict=True):
            peers_own.grad = (gradient := torch.randn_like(mine)).clone()
            mine.grad = gradient
        for one in (optimiser, *peers):
            one.step()
        state = optimiser.state_dict()
    assert (ours[0] - theirs[0]).norm() < 0.03 * (ours[0] - weight).norm()  # PyTorch's rounds to bfloat16
    torch.testing.assert_close(ours[1], theirs[1])


def test_faster_speech_gets_a_shorter_stride_however_long_the_silence(planted, planted_trials, tmp_path):
    fast = [replace(trial, features=np.pad(trial.features[::2], [(99, 0), (0, 0)])) for trial in planted_trials]
    corpora = planted, write_corpus(fast, tmp_path / "fast", planted.info)
    configs = [fill_sizes(TrainConfig(), Examples.of(corpus, "phonemes"), 50) for corpus in corpora]
    assert [config.model.patch.stride for config in configs] == [4, 2]


def test_the_first_projection_finds_weak_tuning_under_strong_shared_noise(tmp_path):
    generator = np.random.default_rng(0)
    tuned, shared = np.linalg.qr(generator.normal(size=(32, 2)))[0].T
    trials = []
    for index in range(60):
        signs = generator.choice([-1, 1], 4)
        slow = np.repeat(generator.normal(0, 10, (2, 1)), 24, 0) * (shared + 0.1 * tuned)
        signal = np.repeat([0, *signs, 0], 8)[:, None] * tuned + slow + generator.normal(size=(48, 32))
        trials.append(Trial(str(index), signal, 50, phonemes=tuple("B" if sign > 0 else "D" for sign in signs)))
    examples = Examples.of(write_corpus(trials, tmp_path / "corpus", CorpusInfo.numbered(32)), "phonemes")
    config = fill_sizes(load_config(TrainConfig, None, ["model.normalise=false"]), examples, 50).model
    model = Model(
        ModelSpec(rate=50, channels=examples.corpus.info.channels, sessions=[""], tokens=TOKENS, model=config)
    )
    fit_projection(model, examples)
    first = model.network.input_layer.weight[:, 0].detach().numpy()
    assert abs(first @ tuned) / np.linalg.norm(first) > 0.9


def test_the_shipped_t15_baseline_has_the_published_parameter_count():
    recipe = yaml.safe_load((Path(__file__).parents[2] / "recipes/t15/conf/baseline.yaml").read_text())
    sizes = {"channels": CorpusInfo.numbered(512).channels, "sessions": [str(day) for day in range(45)]}
    with torch.device("meta"):
        model = Model(ModelSpec(rate=50, tokens=TOKENS, model=recipe["train"]["model"], **sizes))
    assert model.parameter_count == 44_315_177
