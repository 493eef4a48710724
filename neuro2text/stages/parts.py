"""Which trials train, which choose the checkpoint and the decoder's settings, and which are scored."""

from dataclasses import dataclass

from neuro2text.corpus.store import Corpus
from neuro2text.corpus.trial import Split
from neuro2text.errors import InputError

MOST_DEVELOPMENT_SHARE = 0.1  # of the training trials


@dataclass(frozen=True)
class Parts:
    """No trial is in two parts. Each keeps the split that the corpus gave it."""

    train: Corpus
    development: Corpus
    scored: Corpus
    unlabelled: Corpus  # decoded for a submission
    for_training: Corpus  # the first two as `train` and `val`, which is all that training ever sees

    @property
    def decoded(self) -> dict[str, Corpus]:
        parts = {"development": self.development, "scored": self.scored, "unlabelled": self.unlabelled}
        return {name: part for name, part in parts.items() if len(part)}


def divide(corpus: Corpus, development_trials: int) -> Parts:
    """The last labelled split is scored. Unless that leaves `val` free, development trials come out of `train`."""
    rows = list(enumerate(zip(corpus.column("split"), corpus.column("text"), strict=True)))
    train, val, test = (
        [row for row, (split, text) in rows if split == name and text] for name in ("train", "val", "test")
    )
    if len(train) < 2 or not (val or test):
        raise InputError(f"{corpus.path}: a recipe needs labelled trials to train on, and val or test trials to score")
    development = val if val and test else _session_ends(corpus, train, development_trials)
    roles: dict[int, Split] = dict.fromkeys(train, "train")
    roles.update(dict.fromkeys(development, "val"))
    return Parts(
        train=corpus.take(row for row in train if roles[row] == "train"),
        development=corpus.take(development),
        scored=corpus.take(test or val),
        unlabelled=corpus.take(row for row, (split, text) in rows if split == "test" and not text),
        for_training=corpus.take(sorted(roles)).with_splits([roles[row] for row in sorted(roles)]),
    )


def _session_ends(corpus: Corpus, train: list[int], most: int) -> list[int]:
    """About the same share from the end of every session, since neighbouring trials share their slow noise."""
    sessions = corpus.column("session")
    by_session: dict[str, list[int]] = {}
    for row in train:
        by_session.setdefault(sessions[row], []).append(row)
    lateness = {row: place / len(rows) for rows in by_session.values() for place, row in enumerate(rows)}
    count = min(most, max(round(MOST_DEVELOPMENT_SHARE * len(train)), 1))
    return sorted(sorted(train, key=lateness.__getitem__)[-count:])
