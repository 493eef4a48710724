"""The published variants, as settings of one model."""

from typing import NamedTuple


class Variant(NamedTuple):
    theta: bool  # the theta module hears the modulation, and its trigger restarts the gamma sequence
    prefers_speed: bool  # gamma's speed returns to theta's, or to 5 Hz without theta; otherwise it is only inferred
    syllable_reset: bool  # the last gamma unit clears the syllables' evidence
    true_onsets: bool  # the true syllable onsets restart the gamma sequence


VARIANTS = {
    "A": Variant(theta=True, prefers_speed=True, syllable_reset=True, true_onsets=False),
    "B": Variant(theta=False, prefers_speed=True, syllable_reset=True, true_onsets=False),
    "C": Variant(theta=True, prefers_speed=False, syllable_reset=True, true_onsets=False),
    "D": Variant(theta=False, prefers_speed=False, syllable_reset=True, true_onsets=False),
    "E": Variant(theta=True, prefers_speed=False, syllable_reset=False, true_onsets=False),
    "F": Variant(theta=False, prefers_speed=False, syllable_reset=False, true_onsets=False),
    "A'": Variant(theta=False, prefers_speed=True, syllable_reset=True, true_onsets=True),
}
