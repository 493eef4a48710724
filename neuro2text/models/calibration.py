"""Scaling a raw model's input for sessions that it has not met, from their own signals. No label is read."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from neuro2text.corpus.store import Corpus
from neuro2text.models.model import Model, Trials, column

FEWEST_TRIALS = 5
Output = TypeVar("Output")
ModelT = TypeVar("ModelT", bound=Model)

logger = logging.getLogger(__name__)


def calibrated(model: ModelT, trials: Trials, work: Callable[[ModelT, Trials], Sequence[Output]]) -> list[Output]:
    """`work` for every trial, in order. Splits are kept apart, as they may be different days without saying so."""
    if model.spec.raw is None:
        return list(work(model, trials))
    groups, found = defaultdict(list), dict[int, Output]()
    for index, key in enumerate(zip(*(column(trials, name) for name in ("session", "subject", "split")), strict=True)):
        groups[key].append(index)
    for (session, _, split), indices in groups.items():
        part = trials.take(indices) if isinstance(trials, Corpus) else [trials[index] for index in indices]
        fitted = model
        if not model.knows(session) and len(part) >= FEWEST_TRIALS:
            logger.info(
                "Scaling session %s by the signals of its %d %s trials", session or "(unnamed)", len(part), split
            )
            fitted = model.with_session(session, part)
        found |= zip(indices, work(fitted, part), strict=True)
    return [found[index] for index in range(len(trials))]
