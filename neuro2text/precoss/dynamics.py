"""The generative model's hidden states and how they move. Rates are per ms."""

import numpy as np

from neuro2text.ngram.compiled import kernel
from neuro2text.precoss.theta import COUPLING, RADIANS_PER_MS, RESTING_EXCITATION, theta_speed, theta_trigger
from neuro2text.precoss.variants import Variant

GAMMA_UNITS = 8
# Where each part lies in the state vector. The paper calls them z, y, s, q1, q2, A and w.
POTENTIAL, GAMMA, SPEED, COSINE, SINE, TRACKER, EVIDENCE = 0, 8, 16, 17, 18, 19, 20
LAST_GAMMA = GAMMA + GAMMA_UNITS - 1

FIRST_POTENTIALS = np.array([2.9694, -0.9939, -3.7408, -4.2104, -4.2352, -4.3895, -5.6266, -1.4123])
FIRST_GAMMA = np.array([0.9669, 0.0179, 0.0012, 0.0007, 0.0007, 0.0006, 0.0002, 0.0117])
GAMMA_RATE = 0.525
LEAK = 0.125
# Each unit inhibits its successor least and its predecessor most, so activity travels round the ring.
_SELF = np.eye(GAMMA_UNITS)
INHIBITION = 1 - _SELF - 0.5 * np.roll(_SELF, 1, axis=0) + 0.5 * np.roll(_SELF, 1, axis=1)


def first_state(units: int) -> np.ndarray:
    return np.concatenate([FIRST_POTENTIALS, FIRST_GAMMA, [1, -1, 0, 0], np.full(units, -1)])


def state_log_precisions(units: int) -> np.ndarray:
    """Of the noise in each state's equation. The last unit is silence."""
    return np.concatenate([np.full(COSINE, 5), [7, 7, 15], np.full(units - 1, 3), [1]])


@kernel
def flow(state: np.ndarray, onset: float, variant: Variant, rates: np.ndarray, jacobian: np.ndarray) -> float:
    """Fills in d state / dt and its Jacobian, and returns the trigger. `onset` is the trigger without theta."""
    rates[:] = 0
    jacobian[:] = 0
    trigger, by_cosine, by_sine = onset, 0.0, 0.0
    if variant.prefers_speed:
        rates[SPEED] = 1 - state[SPEED]
        jacobian[SPEED, SPEED] = -1
    if variant.theta:
        trigger, by_cosine, by_sine = theta_trigger(state[COSINE], state[SINE])
        _theta_flow(state, variant.prefers_speed, rates, jacobian)
    _gamma_flow(state, rates, jacobian)
    for row in range(POTENTIAL, SPEED):
        first = FIRST_POTENTIALS[row] if row < GAMMA else FIRST_GAMMA[row - GAMMA]
        rates[row] += trigger * (first - state[row])
        jacobian[row, row] -= trigger
        jacobian[row, COSINE] = by_cosine * (first - state[row])
        jacobian[row, SINE] = by_sine * (first - state[row])
    if variant.syllable_reset:
        for row in range(EVIDENCE, len(state)):
            rates[row] = -state[LAST_GAMMA] * (state[row] + 1)
            jacobian[row, row] = -state[LAST_GAMMA]
            jacobian[row, LAST_GAMMA] = -(state[row] + 1)
    return trigger


@kernel
def _theta_flow(state: np.ndarray, sets_gamma_speed: bool, rates: np.ndarray, jacobian: np.ndarray) -> None:
    excitation = RESTING_EXCITATION + COUPLING * state[TRACKER]
    speed = theta_speed(state[COSINE], excitation)
    turn = RADIANS_PER_MS
    for row, factor in ((COSINE, -turn * state[SINE]), (SINE, turn * state[COSINE]), (SPEED, 1.0 * sets_gamma_speed)):
        rates[row] = factor * speed
        jacobian[row, COSINE] = factor * (excitation - 1)
        jacobian[row, TRACKER] = factor * COUPLING * (1 + state[COSINE])
    jacobian[COSINE, SINE] -= turn * speed
    jacobian[SINE, COSINE] += turn * speed
    if sets_gamma_speed:
        rates[SPEED] -= state[SPEED]


@kernel
def _gamma_flow(state: np.ndarray, rates: np.ndarray, jacobian: np.ndarray) -> None:
    rate = GAMMA_RATE * np.exp(state[SPEED] - 1)
    for source in range(GAMMA_UNITS):
        potential = state[POTENTIAL + source]
        drive = np.exp(potential)
        firing = drive / (1 + drive)
        rates[POTENTIAL + source] += rate * (1 - LEAK * potential)
        jacobian[POTENTIAL + source, POTENTIAL + source] -= rate * LEAK
        rates[GAMMA + source] += drive
        jacobian[GAMMA + source, POTENTIAL + source] += drive
        for unit in range(GAMMA_UNITS):
            inhibition = rate * INHIBITION[unit, source] * firing
            rates[POTENTIAL + unit] -= inhibition
            jacobian[POTENTIAL + unit, POTENTIAL + source] -= inhibition * (1 - firing)
            rates[GAMMA + unit] -= state[GAMMA + unit] * drive
            jacobian[GAMMA + unit, POTENTIAL + source] -= state[GAMMA + unit] * drive
            jacobian[GAMMA + unit, GAMMA + unit] -= drive
    for row in range(POTENTIAL, GAMMA):
        jacobian[row, SPEED] = rates[row]
