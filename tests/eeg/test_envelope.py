import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

from neuro2text.cli import main
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.eeg import envelope_filters
from neuro2text.eeg.envelope import EnvelopeConfig, analyse
from neuro2text.eeg.envelope_folds import decode_fold
from neuro2text.errors import InputError
from neuro2text.stages.eeg_recipe import EegRecipe

RATE, SAMPLES = 32.0, 32 * 24


def listening(response, repeats=3):
    """An envelope, and two listeners whose EEG follows it by 125 ms, `response` times as strongly as its noise."""
    generator = np.random.default_rng(0)
    envelope = gaussian_filter1d(generator.normal(size=SAMPLES), 1.5) ** 2
    evoked = lfilter([0, 0, 0, 0, 1], 1, envelope / envelope.std())[:, None]
    noise = generator.normal(size=(2, repeats, SAMPLES, 6))
    return np.float32(envelope), np.float32(noise + response * evoked * generator.normal(size=(2, 1, 1, 6)))


def corpus_of(path, envelope, listeners):
    trials = (
        Trial(f"{person}_{repeat}", eeg, RATE, subject=str(person), audio=envelope, audio_rate=RATE)
        for person, own in enumerate(listeners)
        for repeat, eeg in enumerate(own)
    )
    return write_corpus(trials, path / "corpus", CorpusInfo.numbered(6))


def test_ridge_equals_scikit_learns_on_a_matrix_of_lags(monkeypatch):
    monkeypatch.setattr(envelope_filters, "PENALTIES", (0.5,))
    envelope, (eeg, _) = listening(0.3)
    [filters] = envelope_filters.fit_ridge([[eeg]], [envelope], RATE)
    padded = np.pad(eeg, [(0, 0), (12, 12), (0, 0)])
    lagged = np.concatenate([padded[:, lag : lag + SAMPLES + 12] for lag in range(13)], 2)
    inputs, target = lagged.reshape(-1, 13 * 6), np.tile(np.pad(envelope - envelope.mean(), (12, 0)), 3)
    peer = Ridge(0.5 * np.square(inputs).sum(0).mean(), fit_intercept=False).fit(inputs, target)
    wanted = peer.predict(inputs).reshape(3, -1)[:, 12:]
    assert np.allclose(envelope_filters.apply_filters(eeg, filters, 0)[..., 0], wanted, atol=1e-5)


@pytest.mark.parametrize(("response", "verdict"), [(0.4, "above chance"), (0, "not above chance")])
def test_the_recipe_finds_a_response_only_where_it_is_planted(tmp_path, response, verdict):
    envelope, listeners = listening(response)
    for number, eeg in enumerate(listeners):
        np.savez(tmp_path / f"S0{number}.npz", eeg=eeg, envelope=envelope, rate=RATE)
    out, settings = tmp_path / "out", ["--set", "envelope.folds=2", "--set", "envelope.steps=30"]
    assert not main(["run", "dtu", "--data", str(tmp_path), "--out", str(out), *settings])
    results = json.loads((out / "results.json").read_text())
    assert {each["verdict"] for each in results["envelope"]["scores"]} == {verdict}
    assert EegRecipe.measures(out)[0].value == pytest.approx(results["correlation"], abs=1e-5)
    saved = np.load(out / "envelope" / "envelopes.npz")
    correlations = [
        np.corrcoef(row[saved["fold"] == fold], saved["envelope"][saved["fold"] == fold])[0, 1]
        for row in saved["decoded"]
        for fold in (1, 2)
    ]
    assert results["correlation"] == pytest.approx(np.mean(correlations), abs=1e-5)


def test_an_estimate_depends_on_nothing_else_in_its_test_stretch_or_gap():
    envelope, listeners = listening(0.4)
    test, unseen, config = slice(256, 512), slice(224, 544), EnvelopeConfig(steps=3)
    before = decode_fold(listeners, envelope, RATE, test, config)
    kept = listeners[0, 0, test].copy()
    envelope[unseen], listeners[:, :, unseen] = 99 * envelope[unseen][::-1], 99 * listeners[:, :, unseen][:, :, ::-1]
    listeners[0, 0, test] = kept
    after = decode_fold(listeners, envelope, RATE, test, config)
    for method, estimates in before.items():
        assert np.array_equal(estimates[0, 0], after[method][0, 0]), method
        assert not np.allclose(estimates[0, 1], after[method][0, 1])


def test_one_repeat_is_refused(tmp_path):
    with pytest.raises(InputError, match="two repeats"):
        analyse(corpus_of(tmp_path, *listening(0, repeats=1)), EnvelopeConfig(), tmp_path)
