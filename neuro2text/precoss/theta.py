"""The theta neuron: an oscillator that runs at 5 Hz, and faster or slower with the amplitude modulation."""

import numpy as np

from neuro2text.ngram.compiled import inlined, kernel

RADIANS_PER_MS = 2 * np.pi * 5 / 1000
RESTING_EXCITATION = 0.25
COUPLING = 0.21
TRIGGER_HEIGHT = 0.5
TRIGGER_WIDTH = 0.15


@inlined
def theta_speed(cosine: float, excitation: float) -> float:
    """The phase's speed in units of 5 Hz."""
    return 1 + excitation + cosine * (excitation - 1)


@inlined
def theta_trigger(cosine: float, sine: float) -> tuple[float, float, float]:
    """The pulse that marks an onset as the phase passes pi, and its derivatives by the two coordinates."""
    radius = np.hypot(cosine, sine)
    pulse = TRIGGER_HEIGHT * np.exp(-(1 + cosine / radius) / TRIGGER_WIDTH**2)
    slope = pulse / (TRIGGER_WIDTH**2 * radius**3)
    return pulse, -slope * sine * sine, slope * cosine * sine


@kernel
def run_theta(excitation: np.ndarray, fired: np.ndarray) -> None:
    """The neuron on its own. It starts just past a trigger, and `fired` marks each ms in which it passes the next."""
    phase = -np.pi
    for now in range(len(excitation)):
        phase += RADIANS_PER_MS * theta_speed(np.cos(phase), excitation[now])
        fired[now] = phase >= np.pi
        if fired[now]:
            phase -= 2 * np.pi
