"""Online inference: an extended Kalman filter over the hidden states and their outputs, the causes.

Each millisecond the states predict the causes, the causes predict the sound, and the prediction errors correct both,
weighted by their precisions. The bottom level settles within a millisecond, so it is taken to be at rest.
"""

from typing import NamedTuple

import numpy as np

from neuro2text.ngram.compiled import inlined, kernel
from neuro2text.precoss.dynamics import (
    COSINE,
    EVIDENCE,
    GAMMA,
    GAMMA_UNITS,
    SINE,
    SPEED,
    TRACKER,
    first_state,
    flow,
    state_log_precisions,
)
from neuro2text.precoss.variants import Variant

# Where each cause lies, counted from the end of the states.
GAMMA_CAUSE, MODULATION_CAUSE, SYLLABLE_CAUSE = 0, 8, 9
SOUND_VARIANCE = np.exp(-10)
# Successive errors are far from independent, so the filter would chase them with the whole published state noise.
STATE_NOISE_SHARE = 0.3
# A linearised correction can overshoot. Speed is held to the range of a resting theta: slower gamma never recovers.
LOWEST = np.array([-12] * GAMMA_UNITS + [0] * GAMMA_UNITS + [0.5])
HIGHEST = np.array([8] * GAMMA_UNITS + [1] * GAMMA_UNITS + [2.0])


class Beliefs(NamedTuple):
    """One row a millisecond. The last syllable unit is silence."""

    trigger: np.ndarray  # (ms,)
    gamma: np.ndarray  # (ms, 8)
    syllables: np.ndarray  # (ms, units)
    covariance: np.ndarray  # of `syllables`: (ms, units, units)


class _Filter(NamedTuple):
    mean: np.ndarray  # the states, then the causes
    covariance: np.ndarray
    noise: np.ndarray  # variance of each one's equation
    residual: np.ndarray  # how far each cause lay from its prediction a millisecond ago
    # Work space:
    guess: np.ndarray
    slopes: np.ndarray
    vector: np.ndarray
    change: np.ndarray
    transition: np.ndarray
    product: np.ndarray


class Listener:
    """Hears a sentence piece by piece. `templates` is (syllables, 6, 8); a silence unit is added."""

    def __init__(self, templates: np.ndarray, variant: Variant) -> None:
        self._templates = np.concatenate([templates, np.zeros_like(templates[:1])], dtype=np.float64)
        self._variant = variant
        units = len(self._templates)
        state_noise = STATE_NOISE_SHARE * np.exp(-state_log_precisions(units))
        cause_noise = np.exp(-np.array([1.5] * GAMMA_UNITS + [7] + [5] * units))
        states, causes = len(state_noise), len(cause_noise)
        size = states + causes
        self._filter = _Filter(
            mean=np.concatenate([first_state(units), np.zeros(causes)]),
            covariance=np.zeros((size, size)),
            noise=np.concatenate([state_noise, cause_noise]),
            residual=np.zeros(causes),
            guess=np.zeros(causes),
            slopes=np.zeros(causes),
            vector=np.zeros(size),
            change=np.zeros(states),
            transition=np.zeros((states, states)),
            product=np.zeros((states, states)),
        )

    def hear(self, spectrogram: np.ndarray, modulation: np.ndarray, onset_pulses: np.ndarray) -> Beliefs:
        """Takes (ms, 6), (ms,) and (ms,). Only variants with `true_onsets` use the pulses."""
        sound = np.column_stack([spectrogram, modulation, onset_pulses * self._variant.true_onsets])
        if sound.shape[1] != self._templates.shape[1] + 2 or self._templates.shape[2] != GAMMA_UNITS:
            raise ValueError(f"templates of shape {self._templates.shape[1:]} do not fit {spectrogram.shape}")
        length, units = len(sound), len(self._templates)
        shapes = [(), (GAMMA_UNITS,), (units,), (units, units)]
        beliefs = Beliefs(*(np.empty((length, *shape)) for shape in shapes))
        _hear(np.ascontiguousarray(sound, np.float64), self._templates, self._variant, self._filter, beliefs)
        return beliefs


@kernel
def _hear(sound: np.ndarray, templates: np.ndarray, variant: Variant, own: _Filter, beliefs: Beliefs) -> None:
    states, units = len(own.transition), len(templates)
    causes = own.mean[states:]
    for now in range(len(sound)):
        _predict_causes(own)
        for cause in range(len(causes)):
            # The sound is bilinear in the causes. Linearising where they just were tracks their joint optimum.
            own.guess[cause] = causes[cause] + own.residual[cause]
            own.residual[cause] = -causes[cause]
        for channel in range(templates.shape[1]):
            _correct(own, sound[now, channel] - _predict_channel(own, templates, channel))
        if variant.theta:
            own.slopes[:] = 0
            own.slopes[MODULATION_CAUSE] = 1
            _correct(own, sound[now, -2] - causes[MODULATION_CAUSE])
        _add(own.residual, causes, 1.0)
        for unit in range(GAMMA_UNITS):
            beliefs.gamma[now, unit] = causes[GAMMA_CAUSE + unit]
        first = states + SYLLABLE_CAUSE
        for unit in range(units):
            beliefs.syllables[now, unit] = own.mean[first + unit]
            for other in range(units):
                beliefs.covariance[now, unit, other] = own.covariance[first + unit, first + other]
        _keep_in_range(own.mean)
        beliefs.trigger[now] = _advance(own, sound[now, -1], variant)


@kernel
def _predict_causes(own: _Filter) -> None:
    """Sets the causes to the states' outputs, and extends the covariance to them."""
    states = len(own.transition)
    evidence, shares = own.mean[EVIDENCE:states], own.mean[states + SYLLABLE_CAUSE :]
    for unit in range(GAMMA_UNITS):
        own.mean[states + GAMMA_CAUSE + unit] = own.mean[GAMMA + unit]
    own.mean[states + MODULATION_CAUSE] = own.mean[TRACKER]
    most, total = -np.inf, 0.0
    for value in evidence:
        most = max(most, value)
    for unit in range(len(shares)):
        shares[unit] = np.exp(evidence[unit] - most)
        total += shares[unit]
    for unit in range(len(shares)):
        shares[unit] /= total
    _fill_cause_rows(own, shares)
    for row in range(len(own.mean)):
        for column in range(min(row, states)):
            own.covariance[column, row] = own.covariance[row, column]
    _fill_cause_rows(own, shares)
    for row in range(states, len(own.mean)):
        own.covariance[row, row] += own.noise[row]


@kernel
def _fill_cause_rows(own: _Filter, shares: np.ndarray) -> None:
    """Multiplies the states' rows of the covariance by the Jacobian of the outputs."""
    rows, states, average = own.covariance, len(own.transition), own.vector
    for unit in range(GAMMA_UNITS):
        _set(rows[states + GAMMA_CAUSE + unit], rows[GAMMA + unit], 1.0)
    _set(rows[states + MODULATION_CAUSE], rows[TRACKER], 1.0)
    average[:] = 0
    for unit in range(len(shares)):
        _add(average, rows[EVIDENCE + unit], shares[unit])
    for unit in range(len(shares)):
        _set(rows[states + SYLLABLE_CAUSE + unit], rows[EVIDENCE + unit], shares[unit])
        _add(rows[states + SYLLABLE_CAUSE + unit], average, -shares[unit])


@kernel
def _predict_channel(own: _Filter, templates: np.ndarray, channel: int) -> float:
    """The templates mixed by syllable and gamma activity, to first order round `guess`. Fills in `slopes`."""
    own.slopes[:] = 0
    predicted = 0.0
    for unit in range(len(templates)):
        for piece in range(GAMMA_UNITS):
            own.slopes[GAMMA_CAUSE + piece] += templates[unit, channel, piece] * own.guess[SYLLABLE_CAUSE + unit]
            own.slopes[SYLLABLE_CAUSE + unit] += templates[unit, channel, piece] * own.guess[GAMMA_CAUSE + piece]
        predicted += own.slopes[SYLLABLE_CAUSE + unit] * own.guess[SYLLABLE_CAUSE + unit]
    for cause in range(len(own.slopes)):
        predicted += own.slopes[cause] * (own.mean[len(own.transition) + cause] - own.guess[cause])
    return predicted


@kernel
def _correct(own: _Filter, error: float) -> None:
    """Kalman's update for one observation, whose derivatives by the causes are in `slopes`."""
    states, spread = len(own.transition), own.vector
    spread[:] = 0
    for cause in range(len(own.slopes)):
        _add(spread, own.covariance[states + cause], own.slopes[cause])
    variance = SOUND_VARIANCE
    for cause in range(len(own.slopes)):
        variance += own.slopes[cause] * spread[states + cause]
    _add(own.mean, spread, error / variance)
    for row in range(len(spread)):
        _add(own.covariance[row], spread, -spread[row] / variance)


@kernel
def _keep_in_range(state: np.ndarray) -> None:
    for row in range(SPEED + 1):
        state[row] = min(max(state[row], LOWEST[row]), HIGHEST[row])
    radius = np.hypot(state[COSINE], state[SINE])
    state[COSINE] /= radius
    state[SINE] /= radius


@kernel
def _advance(own: _Filter, onset: float, variant: Variant) -> float:
    """Moves the states and their covariance on by a millisecond, and returns the trigger."""
    states, change, transition = len(own.transition), own.change, own.transition
    trigger = flow(own.mean[:states], onset, variant, change, transition)
    fresh_noise = own.vector
    for row in range(states):
        # The gamma units are stiff, so each state's own decay is integrated exactly.
        decay = max(-transition[row, row], 1e-9)
        lost = -np.expm1(-decay)
        change[row] *= lost / decay
        _set(transition[row], transition[row], lost / decay)
        transition[row, row] += 1
        fresh_noise[row] = own.noise[row] * lost * (2 - lost) / (2 * decay)
    for row in range(states):
        for column in range(states):
            # The others count at their midpoints: a first-order step would slow gamma by 7%.
            own.mean[row] += change[column] * (1 if row == column else transition[row, column] / 2)
    _multiply(transition, own.covariance, own.product)
    for row in range(states):
        for column in range(row):
            own.product[row, column], own.product[column, row] = own.product[column, row], own.product[row, column]
    _multiply(transition, own.product, own.covariance)
    for row in range(states):
        own.covariance[row, row] += fresh_noise[row]
    return trigger


@kernel
def _multiply(sparse: np.ndarray, dense: np.ndarray, out: np.ndarray) -> None:
    """Uses the top left corner of `dense` and `out`."""
    for row in range(len(sparse)):
        target = out[row, : len(sparse)]
        target[:] = 0
        for column in range(len(sparse)):
            if sparse[row, column]:
                _add(target, dense[column], sparse[row, column])


@inlined
def _add(target: np.ndarray, source: np.ndarray, factor: float) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@inlined
def _set(target: np.ndarray, source: np.ndarray, factor: float) -> None:
    for index in range(len(target)):
        target[index] = factor * source[index]
