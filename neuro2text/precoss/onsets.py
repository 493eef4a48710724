"""The theta module alone: syllable onsets in any envelope, and how well they match the true ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from neuro2text.errors import InputError
from neuro2text.precoss.front_end import RATE, SHORTEST_SECONDS, modulation
from neuro2text.precoss.theta import RESTING_EXCITATION, run_theta

# With no gamma sequence to correct it, the neuron needs ten times the published coupling to follow the syllables.
LONE_COUPLING = 2.0
LOWEST_RATE = 16
FLOOR_QUANTILE = 0.05
# The neuron runs on through silence, so a mark needs the envelope to move by this many SDs soon after it.
LEAST_CHANGE, CHANGE_SECONDS = 0.15, 0.15
MOST_EXCITATION = 20  # a click must not turn the phase by more than a step can follow
TOLERANCE = 0.05
CHANCE_SHIFTS = np.linspace(0.1, 0.9, 17)


def mark_onsets(envelope: np.ndarray, rate: float, coupling: float = LONE_COUPLING) -> np.ndarray:
    """Onset times in seconds, from an envelope of shape (samples,). Its scale and offset do not matter."""
    envelope = np.asarray(envelope, np.float64)
    if not LOWEST_RATE <= rate < np.inf:
        raise InputError(f"an envelope needs at least {LOWEST_RATE} samples a second to show syllables, not {rate:g}")
    if envelope.ndim != 1 or len(envelope) < SHORTEST_SECONDS * rate:
        raise InputError(f"an envelope is one row of {SHORTEST_SECONDS} s or more, not of shape {envelope.shape}")
    if not np.isfinite(envelope).all():
        raise InputError("the envelope holds NaN or infinity")
    envelope = envelope - np.quantile(envelope, FLOOR_QUANTILE)
    excitation = (RESTING_EXCITATION + coupling * modulation(envelope, rate)).clip(-MOST_EXCITATION, MOST_EXCITATION)
    fired = np.empty(len(excitation), bool)
    run_theta(excitation, fired)
    onsets, span = np.flatnonzero(fired) / RATE, round(CHANGE_SECONDS * rate)
    highest, lowest = (
        extreme(envelope, span, mode="nearest", origin=-(span // 2)) for extreme in (maximum_filter1d, minimum_filter1d)
    )
    return onsets[(highest - lowest)[(onsets * rate).astype(int)] > LEAST_CHANGE * envelope.std()]


@dataclass(frozen=True)
class Matches:
    """Counts, which add up over recordings. Precision, recall and F1 are in percent."""

    hits: int = 0
    marked: int = 0
    true: int = 0

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(self.hits + other.hits, self.marked + other.marked, self.true + other.true)

    def __str__(self) -> str:
        return "precision {precision:.1f}%, recall {recall:.1f}%".format_map(self.scores)

    @property
    def scores(self) -> dict[str, float]:
        return {
            "precision": 100 * self.hits / max(self.marked, 1),
            "recall": 100 * self.hits / max(self.true, 1),
            "f1": 200 * self.hits / max(self.marked + self.true, 1),
        }


Times = Sequence[float] | np.ndarray


def match_onsets(marked: Times, true: Times, tolerance: float = TOLERANCE) -> Matches:
    """The most pairs of a mark and a true onset within `tolerance` seconds, using each only once."""
    waiting, hits = np.sort(true)[::-1].tolist(), 0
    tolerance += 1e-9
    for mark in np.sort(marked).tolist():
        while waiting and waiting[-1] < mark - tolerance:
            waiting.pop()
        if waiting and waiting[-1] <= mark + tolerance:
            waiting.pop()
            hits += 1
    return Matches(hits, len(marked), len(true))


def match_by_chance(marked: Times, true: Times, seconds: float, tolerance: float = TOLERANCE) -> Matches:
    """The same marks, shifted round the recording. Any rhythm near the syllable rate earns about this much."""
    shifted = ((np.asarray(marked) + share * seconds) % seconds for share in CHANCE_SHIFTS)
    return sum((match_onsets(marks, true, tolerance) for marks in shifted), Matches())
