"""A score with what is needed to believe it: chance, a noise-input control, a p-value and a verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuro2text.eeg.permutation import Outcome
from neuro2text.scoring.measures import holm

ALPHA = 0.05
ABOVE, NOT_ABOVE, TOO_FEW = "above chance", "not above chance", "too few blocks to tell"

Score = dict[str, Any]


def score(
    name: str, value: float, chance: float, noise: float, outcome: Outcome, lower_is_better: bool = False, **extra: Any
) -> Score:
    """One test, ready for JSON. It has no verdict until `judge` has seen it among the others."""
    numbers = {"value": value, "chance": chance, "noise": noise, "p": outcome.p, "least_p": outcome.least_p}
    return {"name": name, **extra, "lower_is_better": lower_is_better} | {
        key: float(number) for key, number in numbers.items()
    }


def judge(scores: Sequence[Score]) -> None:
    """Corrects for the number of scores, and gives each its verdict, in place."""
    for each, corrected in zip(scores, holm([each["p"] for each in scores]), strict=True):
        sign = -1 if each["lower_is_better"] else 1
        lead, noise_lead = (sign * (each[key] - each["chance"]) for key in ("value", "noise"))
        beats_controls = lead > max(2 * noise_lead, 1e-9)  # noise must not earn half of the lead
        if beats_controls and corrected <= ALPHA:
            verdict = ABOVE
        else:
            verdict = TOO_FEW if beats_controls and each["least_p"] * len(scores) > ALPHA else NOT_ABOVE
        each.update(p_corrected=float(corrected), tests=len(scores), verdict=verdict)


def noise_like(signals: Sequence[np.ndarray], training: Sequence[np.ndarray], seed: int = 0) -> list[np.ndarray]:
    """White noise in the shapes of `signals`, with each channel's usual level and spread in `training`.

    All are (samples, channels). The lengths are kept, so a model that lives off a trial's duration scores as well.
    """
    generator = np.random.default_rng(seed)
    level = np.median([signal.mean(0) for signal in training], axis=0)
    spread = np.median([signal.std(0) for signal in training], axis=0)
    return [level + spread * generator.standard_normal(signal.shape, dtype=np.float32) for signal in signals]
