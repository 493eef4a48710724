"""Splits for trials that came without: the latest sessions, runs or stretch of time are held out."""

import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf
from statistics import median

import numpy as np

from neuro2text.corpus.cuts import Cut
from neuro2text.corpus.store import SPLITS
from neuro2text.corpus.trial import Split
from neuro2text.text.normalise import one_spelling

HELD_OUT, MOST_HELD_OUT = 0.2, 0.35  # shares of each subject's trials, for val and test together
REPEATS = 3  # of the typical text, in a closed vocabulary
OVERLAP = 1e-3  # seconds; less is rounding

logger = logging.getLogger(__name__)


def with_splits(cuts: Sequence[Cut]) -> list[Cut]:
    """Given splits stand, and other labelled trials then train. Unlabelled ones without a split are test."""
    chosen: dict[int, Split] = {}
    if any(cut.split for cut in cuts):
        chosen = {index: cut.split or "train" for index, cut in enumerate(cuts) if cut.split or cut.text}
    else:
        for subject in dict.fromkeys(cut.subject for cut in cuts):
            own = _in_time_order(cuts, [index for index, cut in enumerate(cuts) if cut.subject == subject and cut.text])
            chosen |= zip(own, _splits([cuts[index] for index in own]), strict=True)
    cuts = [replace(cut, split=chosen.get(index, "test")) for index, cut in enumerate(cuts)]
    if shared := _straddling(cuts):
        first = cuts[min(shared)].id
        logger.warning("Leaving out %d trials, such as %s, that overlap a held-out trial", len(shared), first)
    return [cut for index, cut in enumerate(cuts) if index not in shared]


def _in_time_order(cuts: Sequence[Cut], indices: list[int]) -> list[int]:
    """Sessions, runs and files are taken to be in the order in which they first appear."""
    first: dict[Hashable, int] = {}

    def place(index: int) -> tuple[float, ...]:
        key = cuts[index].session, cuts[index].block, cuts[index].path
        return *(first.setdefault(key[:depth], index) for depth in (1, 2, 3)), cuts[index].start

    return sorted(indices, key=place)


def _splits(cuts: Sequence[Cut]) -> list[Split]:
    totals = Counter(texts := one_spelling(cut.text for cut in cuts))
    repeated = (
        [text for text in totals if totals[text] >= REPEATS] if cuts and median(totals.values()) >= REPEATS else []
    )
    for boundary in _boundaries(cuts, HELD_OUT, MOST_HELD_OUT):
        trained = Counter(texts[:boundary])
        if all(4 * trained[text] >= totals[text] for text in repeated):
            middle = boundary + _boundaries(cuts[boundary:], 0.5, 1)[0]
            return ["train" if at < boundary else "val" if at < middle else "test" for at in range(len(cuts))]
    # The trials are sorted by their text, so that any tail would take whole words: hold out each word's own last.
    left, splits = totals.copy(), list[Split]()
    for text in texts:
        held = round(HELD_OUT * totals[text])
        splits.append("train" if left[text] > held else "val" if left[text] > (held + 1) // 2 else "test")
        left[text] -= 1
    return splits


def _boundaries(cuts: Sequence[Cut], share: float, most: float) -> list[int]:
    """Where a tail of about `share` could start: between sessions, between runs, and anywhere."""
    aim, found = len(cuts) - round(share * len(cuts)), []
    for keys in ([cut.session for cut in cuts], [(cut.session, cut.block) for cut in cuts]):
        starts = [at for at, (before, after) in enumerate(pairwise(keys), 1) if before != after]
        if starts := [at for at in starts if share / 3 <= 1 - at / len(cuts) <= most]:
            found.append(min(starts, key=lambda at: abs(at - aim)))
    return [*found, aim]


def _straddling(cuts: Sequence[Cut]) -> set[int]:
    """Val trials that share samples with a test trial, and train trials that do with either."""
    by_file = defaultdict(list)
    for index, cut in enumerate(cuts):
        by_file[cut.path.resolve()].append(index)
    found = set()
    for indices in by_file.values():
        held = np.empty((0, 2))  # starts and ends
        for split in reversed(SPLITS):
            spans = {at: (cuts[at].start, cuts[at].end or inf) for at in indices if cuts[at].split == split}
            for index, (start, end) in spans.items():
                if ((held[:, 0] < end - OVERLAP) & (start < held[:, 1] - OVERLAP)).any():
                    found.add(index)
            held = np.vstack([held, *(span for index, span in spans.items() if index not in found)])
    return found
