import numpy as np
import pytest

from neuro2text.features.filters import hum_frequencies
from neuro2text.features.raw import RawStream, raw_frames
from neuro2text.features.raw_config import RawSpec, default_bands


def front_end(rate, notches=(50.0,)):
    return RawSpec(rate=rate, channels=("a", "b"), notches=notches, bands=default_bands(rate), hop=round(rate / 50))


def noise(rate, seconds=4):
    return np.random.default_rng(0).normal(size=(round(rate * seconds), 2))


def wave(rate, frequency, seconds=4):
    return np.sin(2 * np.pi * frequency * np.arange(round(rate * seconds)) / rate + 1)[:, None]


@pytest.mark.parametrize("rate", [128, 250, 2048])
def test_any_chunks_give_the_whole_trials_frames_and_none_looks_ahead(rate):
    signal, spec = noise(rate) + 1e4, front_end(rate)
    stream, cuts = RawStream(spec), np.sort(np.random.default_rng(1).integers(0, len(signal), 60))
    chunks = [stream.push(chunk) for chunk in np.split(signal, cuts)]
    np.testing.assert_allclose(np.concatenate(chunks), raw_frames(signal, spec), atol=1e-5)
    np.testing.assert_allclose(raw_frames(signal[: 40 * spec.hop], spec), raw_frames(signal, spec)[:40], atol=1e-5)


@pytest.mark.parametrize(
    ("rate", "mains", "expected"), [(250, 50, (50, 100)), (250, 60, (60, 70, 120)), (256, 50, (50, 100, 106))]
)
def test_offset_and_hum_are_found_and_gone_from_the_first_frame(rate, mains, expected):
    dirty = noise(rate) + 5e4 + 100 * wave(rate, mains + 0.03) + 10 * wave(rate, 3 * mains)
    assert hum_frequencies([dirty], rate) == expected
    spec = front_end(rate, expected)
    assert np.abs(raw_frames(dirty, spec) - raw_frames(noise(rate), spec))[2:].mean(1).max() < 0.5


def test_a_tone_has_its_power_in_its_own_band():
    spec = front_end(1000)
    power = dict(zip(spec.feature_names, np.exp(raw_frames(wave(1000, 110) * [3, 0], spec)[50:]).mean(0), strict=True))
    assert power.pop("a 70-170 Hz") == pytest.approx(3**2 / 2, rel=0.02)
    assert max(value for name, value in power.items() if "Hz" in name) < 3**2 / 2 / 8
