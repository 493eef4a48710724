"""Splits for trials that came without: the latest sessions, runs or stretch of time are held out."""

import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf
from statistics import median

from neuro2text.corpus.cuts import Cut
from neuro2text.corpus.trial import Split

HELD_OUT, MOST_HELD_OUT = 0.2, 0.35  # shares of each subject's trials, for val and test together
REPEATS = 3  # of the typical text, in a closed vocabulary
OVERLAP = 1e-3  # seconds; less is rounding

logger = logging.getLogger(__name__)


def with_splits(cuts: Sequence[Cut]) -> list[Cut]:
    """Given splits stand. Where some are given, other labelled trials train; unlabelled ones are always test."""
    if any(cut.split for cut in cuts):
        cuts = [replace(cut, split=cut.split or ("train" if cut.text else "test")) for cut in cuts]
        if shared := _straddling(cuts):
            logger.warning("%d trials, such as %s, overlap a trial of another split", len(shared), cuts[min(shared)].id)
        return cuts
    chosen: dict[int, Split] = {}
    for subject in dict.fromkeys(cut.subject for cut in cuts):
        indices = _in_time_order(cuts, [index for index, cut in enumerate(cuts) if cut.subject == subject and cut.text])
        chosen |= zip(indices, _splits([cuts[index] for index in indices]), strict=True)
    cuts = [replace(cut, split=chosen.get(index, "test")) for index, cut in enumerate(cuts)]
    if shared := _straddling(cuts) & chosen.keys():
        logger.warning("Leaving out %d trials that overlap a trial of another split", len(shared))
    return [cut for index, cut in enumerate(cuts) if index not in shared]


def _in_time_order(cuts: Sequence[Cut], indices: list[int]) -> list[int]:
    """Sessions, runs and files are taken to be in the order in which they first appear."""
    first: dict[Hashable, int] = {}

    def place(index: int) -> tuple[float, ...]:
        key = cuts[index].session, cuts[index].block, cuts[index].path
        return *(first.setdefault(key[:depth], index) for depth in (1, 2, 3)), cuts[index].start

    return sorted(indices, key=place)


def _splits(cuts: Sequence[Cut]) -> list[Split]:
    totals = Counter(cut.text for cut in cuts)
    repeated = (
        [text for text in totals if totals[text] >= REPEATS] if cuts and median(totals.values()) >= REPEATS else []
    )
    for boundary in _boundaries(cuts, HELD_OUT, MOST_HELD_OUT):
        trained = Counter(cut.text for cut in cuts[:boundary])
        if all(4 * trained[text] >= totals[text] for text in repeated):
            middle = boundary + _boundaries(cuts[boundary:], 0.5, 1)[0]
            return ["train" if at < boundary else "val" if at < middle else "test" for at in range(len(cuts))]
    # The trials are sorted by their text, so that any tail would take whole words: hold out each word's own last.
    left, splits = totals.copy(), list[Split]()
    for cut in cuts:
        held = round(HELD_OUT * totals[cut.text])
        splits.append("train" if left[cut.text] > held else "val" if left[cut.text] > (held + 1) // 2 else "test")
        left[cut.text] -= 1
    return splits


def _boundaries(cuts: Sequence[Cut], share: float, most: float) -> list[int]:
    """Where a tail of about `share` could start: between sessions, between runs, and anywhere."""
    aim, found = len(cuts) - round(share * len(cuts)), []
    for keys in ([cut.session for cut in cuts], [(cut.session, cut.block) for cut in cuts]):
        starts = [at for at, (before, after) in enumerate(pairwise(keys), 1) if before != after]
        if starts := [at for at in starts if share / 3 <= 1 - at / len(cuts) <= most]:
            found.append(min(starts, key=lambda at: abs(at - aim)))
    return [*found, aim]


def _straddling(cuts: Iterable[Cut]) -> set[int]:
    """Trials that share samples with an earlier one of another split."""
    by_file = defaultdict(list)
    for index, cut in enumerate(cuts):
        by_file[cut.path].append((cut.start, index, inf if cut.end is None else cut.end, cut.split))
    found = set()
    for spans in by_file.values():
        ends: dict[Split | None, float] = {}
        for start, index, end, split in sorted(spans):
            if any(other != split and start < last - OVERLAP for other, last in ends.items()):
                found.add(index)
            else:
                ends[split] = max(end, ends.get(split, 0))
    return found
