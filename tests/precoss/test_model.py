from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.integrate import solve_ivp
from scipy.signal import find_peaks
from scipy.special import softmax
from scipy.stats import multivariate_normal

from neuro2text.errors import InputError
from neuro2text.io.audio import read_audio, resample
from neuro2text.precoss.dynamics import TRACKER, first_state, flow, state_log_precisions
from neuro2text.precoss.envelopes import read_envelopes
from neuro2text.precoss.front_end import auditory_bands, modulation, speech_envelope
from neuro2text.precoss.inference import STATE_NOISE_SHARE, Listener
from neuro2text.precoss.recognition import cycle_winners, log_density, recognise, score
from neuro2text.precoss.sentence import Sentence, template
from neuro2text.precoss.statistics import chance_scores
from neuro2text.precoss.variants import VARIANTS


@pytest.fixture(scope="module")
def sentence(chant):
    return Sentence.from_audio(*chant)


def flow_at(state, variant, onset=0.0):
    rates, jacobian = np.empty(len(state)), np.empty((len(state), len(state)))
    flow(state, onset, VARIANTS[variant], rates, jacobian)
    return rates, jacobian


def hear(sentence, variant, piece=slice(None), listener=None):
    listener = listener or Listener(sentence.templates, VARIANTS[variant])
    return listener.hear(sentence.spectrogram[piece], sentence.modulation[piece], sentence.onset_pulses()[piece])


def unheard(variant):
    """Empty templates explain nothing, so the model runs on its own dynamics."""
    return Listener(np.zeros((2, 6, 8)), VARIANTS[variant]).hear(np.zeros((900, 6)), np.zeros(900), np.zeros(900))


def test_the_gamma_equations_give_the_published_sequence():
    solved = solve_ivp(
        lambda _, state: flow_at(state, "B")[0], (0, 230), first_state(2), "LSODA", range(231), rtol=1e-6
    )
    gamma = solved.y[8:16]
    assert gamma[1:, :190].argmax(1) == pytest.approx([24, 49, 74, 99, 124, 149, 174], abs=1)
    assert 100 + gamma[0, 100:].argmax() == pytest.approx(199, abs=1)
    assert gamma[1].max() == pytest.approx(0.975, abs=0.002)


def test_left_alone_the_filter_keeps_both_rhythms_at_five_hertz():
    assert np.diff(find_peaks(unheard("B").gamma[:, 0], 0.6)[0]) == pytest.approx(199, abs=3)
    assert np.diff(find_peaks(unheard("A").trigger, 0.3)[0]) == pytest.approx(200, abs=2)
    assert not unheard("B").trigger.any()


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_jacobian_is_the_flows_derivative(variant):
    state = first_state(4) + np.random.default_rng(0).normal(0, 0.1, 24)
    steps = 1e-6 * np.eye(len(state))
    numeric = [flow_at(state + step, variant, 0.3)[0] - flow_at(state - step, variant, 0.3)[0] for step in steps]
    assert flow_at(state, variant, 0.3)[1] == pytest.approx(np.array(numeric).T / 2e-6, abs=1e-5)


@pytest.mark.parametrize("variant", ["A", "F"])
def test_the_compiled_filter_equals_a_textbook_one(sentence, variant):
    templates = np.concatenate([sentence.templates, np.zeros((1, 6, 8))])
    units, heard = len(templates), hear(sentence, variant, slice(60))
    state, size = first_state(units), 20 + units
    covariance, residual = np.zeros((size, size)), np.zeros(9 + units)
    seen = slice(7 if VARIANTS[variant].theta else 6)
    for now in range(60):
        shares, outputs = softmax(state[20:]), np.eye(size)[[*range(8, 16), *range(19, size)]]
        outputs[9:, 20:] = np.diag(shares) - np.outer(shares, shares)
        both = np.vstack([np.eye(size), outputs])
        joint = both @ covariance @ both.T + np.diag([0] * size + list(np.exp([-1.5] * 8 + [-7] + [-5] * units)))
        prior = np.concatenate([state[8:16], state[19:20], shares])
        guess, slopes = prior + residual, np.zeros((7, len(joint)))
        slopes[:6, size : size + 8] = np.einsum("uck,u->ck", templates, guess[9:])
        slopes[:6, size + 9 :], slopes[6, size + 8] = (templates @ guess[:8]).T, 1
        predicted = np.append(guess[9:] @ (templates @ guess[:8]), guess[8]) - slopes[:, size:] @ residual
        error = (np.append(sentence.spectrogram[now], sentence.modulation[now]) - predicted)[seen]
        slopes = slopes[seen]
        gain = joint @ slopes.T @ np.linalg.inv(slopes @ joint @ slopes.T + np.exp(-10) * np.eye(len(error)))
        joint, residual = joint - gain @ slopes @ joint, (gain @ error)[size:]
        assert heard.syllables[now] == pytest.approx((prior + residual)[9:], abs=1e-7)
        assert heard.covariance[now] == pytest.approx(joint[-units:, -units:], abs=1e-7)
        state = state + (gain @ error)[:size]
        state[8:16], state[16] = state[8:16].clip(0, 1), state[16].clip(0.5, 2)
        state[17:19] /= np.hypot(*state[17:19])
        rates, jacobian = flow_at(state, variant)
        decay = (-jacobian.diagonal()).clip(min=1e-9)
        step = -np.expm1(-decay) / decay
        transition = np.eye(size) + step[:, None] * jacobian
        state = state + (np.eye(size) + (transition - np.diag(transition.diagonal())) / 2) @ (step * rates)
        noise = STATE_NOISE_SHARE * np.exp(-state_log_precisions(units)) * -np.expm1(-2 * decay) / (2 * decay)
        covariance = transition @ joint[:size, :size] @ transition.T + np.diag(noise)


def test_inference_is_online(sentence):
    listener = Listener(sentence.templates, VARIANTS["A"])
    pieces = [
        hear(sentence, "A", piece, listener).syllables for piece in (slice(333), slice(333, 334), slice(334, None))
    ]
    assert np.array_equal(np.concatenate(pieces), hear(sentence, "A").syllables)


def test_distinct_syllables_are_recognised_by_their_templates(sentence):
    assert recognise(sentence, "A'").score > 85
    assert recognise(sentence, "A").score > 4 * 100 / 8
    reversed_units = recognise(replace(sentence, templates=sentence.templates[::-1]), "A'")
    assert score(reversed_units.segments * [1, 1, -1] + [0, 0, 7], sentence.spans) > 85


def test_only_the_variant_with_true_onsets_sees_the_syllable_times(sentence):
    shifted = replace(sentence, spans=sentence.spans + 70)
    blind = [name for name in VARIANTS if np.array_equal(*(hear(each, name).gamma for each in (sentence, shifted)))]
    assert blind == list("ABCDEF")


def test_the_score_of_a_worked_example():
    first_gamma, syllables = np.zeros(500), np.zeros((500, 4))
    first_gamma[[110, 140, 200, 300, 420]] = 0.9, 0.8, 0.5, 0.9, 0.9  # 140 is too near, and 200 too low
    syllables[:110, 0] = syllables[110:300, 1] = syllables[300:, 3] = 1
    segments = cycle_winners(first_gamma, syllables)
    assert segments.tolist() == [[0, 110, 0], [110, 300, 1], [300, 420, 3]]
    assert score(segments, np.array([[0, 100], [100, 280], [350, 450]])) == pytest.approx(100 * (100 + 170) / 450)


def test_the_likelihood_is_a_gaussians(sentence):
    beliefs = hear(sentence, "A", slice(300))
    expected = multivariate_normal(beliefs.syllables[-1, :-1], beliefs.covariance[-1, :-1, :-1]).logpdf(np.eye(8)[1])
    assert log_density(beliefs, sentence.truth()[:300])[-1] == pytest.approx(expected)


def test_chance_is_one_in_the_number_of_syllables():
    durations = [np.random.default_rng(count).integers(50, 400, count) for count in (5, 10, 20)]
    assert chance_scores(durations) == pytest.approx([20, 10, 5], rel=0.2)


def test_a_templates_last_piece_takes_the_remainder():
    assert template(np.arange(19.0)[:, None])[0].tolist() == [0.5, 2.5, 4.5, 6.5, 8.5, 10.5, 12.5, 16]
    assert np.isfinite(template(np.ones((3, 6)))).all()


def test_compression_shortens_the_sound_and_keeps_the_templates(sentence):
    fast = sentence.compressed(3)
    assert len(fast.spectrogram) == len(sentence.spectrogram) // 3
    assert fast.templates is sentence.templates
    assert np.mean(fast.truth() == sentence.truth()[::3][: len(fast.modulation)]) > 0.98


def test_the_front_end_places_a_tone_and_signs_a_swell():
    bands = auditory_bands(np.sin(2 * np.pi * 1000 * np.arange(8000) / 16000))
    assert bands.shape == (32, 500)
    assert 180 * 2 ** ((bands[:, -1].argmax() + 0.5) / 6) == pytest.approx(1000, rel=0.08)
    swell = modulation(np.bartlett(40), 100)
    assert swell[100] < 0 < swell[330]


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 16000), ("a.flac", 44100), ("a.ogg", 22050), ("a.mp3", 16000)])
def test_a_file_heard_in_pieces_gives_the_whole_files_envelope(chant, tmp_path, monkeypatch, name, rate):
    soundfile.write(path := tmp_path / name, np.column_stack([resample(chant[0], 16000, rate)] * 2), rate)
    whole = speech_envelope(auditory_bands(read_audio(path, 16000)))
    monkeypatch.setattr("neuro2text.io.audio.PIECE_SAMPLES", 1001)
    assert read_envelopes(path)[0][""] == pytest.approx(whole, abs=1e-3 * whole.max())


def test_the_tracker_follows_the_modulation_with_a_lag_of_100_ms():
    listener = Listener(np.zeros((2, 6, 8)), VARIANTS["A"])
    listener.hear(np.zeros((1000, 6)), np.zeros(1000), np.zeros(1000))
    listener.hear(np.zeros((100, 6)), np.ones(100), np.zeros(100))
    assert listener._filter.mean[TRACKER] == pytest.approx(1 - 1 / np.e, abs=0.03)
    trigger = listener.hear(np.zeros((1200, 6)), np.ones(1200), np.zeros(1200)).trigger
    assert np.diff(find_peaks(trigger, 0.3)[0])[-1] == pytest.approx(100 / np.sqrt(0.25 + 0.21), abs=2)


@pytest.mark.parametrize(
    ("syllables", "cause"),
    [([], "0 syllables"), ([(0, 0.5), (0.2, 0.6)], "overlaps"), ([(0.2, 0.2)], "empty"), ([(100, 300)], "audio ends")],
)
def test_impossible_syllable_times_are_refused(chant, syllables, cause):
    with pytest.raises(InputError, match=cause):
        Sentence.from_audio(chant[0], syllables)


@pytest.mark.parametrize("audio", [np.eye(16000, 2), np.append(np.arange(15999), np.nan)])
def test_stereo_and_nan_are_refused(audio):
    with pytest.raises(InputError, match="one channel without NaN"):
        Sentence.from_audio(audio, [(0.1, 0.3)])
