import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d

from neuro2text.features.normalise import Moments, Normaliser
from neuro2text.features.smoothing import Smoother, SmoothingConfig


def test_smoothing_matches_scipy_and_ignores_padding():
    signal = torch.randn(2, 30, 3, generator=torch.Generator().manual_seed(0))
    smooth, lengths = Smoother(SmoothingConfig(sd=2, taps=9))(signal, torch.tensor([30, 12]))
    for trial, found, length in zip(signal.numpy(), smooth, lengths, strict=True):
        expected = gaussian_filter1d(trial[:length], 2, axis=0, mode="constant", radius=4)
        np.testing.assert_allclose(found[:length], expected, atol=1e-6)


def test_moments_match_numpy_under_a_large_offset():
    generator = np.random.default_rng(0)
    signals = [(1e5 + frames + generator.normal(size=(frames, 4))).astype(np.float32) for frames in (5, 40, 1, 9)]
    moments, whole = Moments(signals), np.concatenate(signals).astype(np.float64)
    np.testing.assert_allclose(moments.mean, whole.mean(0), atol=1e-3)
    np.testing.assert_allclose(moments.variance, whole.var(0), rtol=1e-4)


def test_each_session_is_z_scored_and_a_dead_channel_stays_silent():
    generator = np.random.default_rng(0)
    days = [(generator.normal(mean, 3, (20_000, 3)) * [1e-6, 1e4, 0]).astype(np.float32) for mean in (0, 50)]
    normaliser = Normaliser(2, 3)
    normaliser.fit([Moments([day]) for day in days])
    signal = torch.from_numpy(np.stack(days))
    signal[..., 2] = 7
    scores = normaliser(signal, torch.tensor([0, 1]))
    assert scores.mean(1).flatten().tolist() == pytest.approx([0] * 6, abs=1e-3)
    assert scores.std(1).flatten().tolist() == pytest.approx([1, 1, 0] * 2, abs=1e-2)
